# Card fraud: 2,000 payments a second, 0.2% of them fraud. Only chargebacks are reported, and a new
# version of the model goes out every week.
#
#   payments.scored       {"id": "p-9f2", "timestamp": 1798884000, "version": "2027w01", "score": 0.02,
#                          "amount": 18.5, "merchant": {"category": "grocery"},
#                          "holder": {"age": 67, "country": "NO"}}
#   payments.chargebacks  {"id": "p-9f2", "timestamp": 1801476000, "label": "fraud"}
kafka:
  bootstrap_servers: localhost:9092
max_state_size: 100GB
models:
  fraud:
    topics: {predictions: payments.scored, labels: payments.chargebacks}
    positive: fraud
    negative: genuine
    favourable: negative              # people want not to be flagged
    threshold: 0.9
    groups:
      age: {field: holder.age, edges: [25, 65]}
      country: {field: holder.country}
    features:
      amount: {type: numeric}
      merchant_category: {type: categorical, field: merchant.category}
    labels:
      horizon: 100d
      # A payment that went through, and has had no chargeback for 90 days, was genuine.
      # A blocked one can have none, so it gets no label this way.
      default: {value: genuine, after: 90d, decisions: [genuine]}
      # Every payment waiting for 100 days would take over a terabyte. Join a stable share of the ids;
      # selection rates and drift still use every event.
      sample: 0.05
    fairness:
      criteria: [equalized_odds]
      ratio: 0.8                      # what matters at these rates: an FPR of 2.5% against 0.5% is a gap
    limits: {versions: 3, groups: 20} # further countries are counted together as (other)
    findings:
      routing: {team: payments}       # added to this model's alerts
