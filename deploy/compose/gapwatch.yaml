# The simulator's model. The image sets state_dir and http.host.
kafka: {bootstrap_servers: "kafka:9092"}
max_state_size: 2GB
models:
  credit:
    topics: {predictions: credit.predictions, labels: credit.labels}
    groups: [sex, race]
    features:
      income: {type: numeric}
      debt: {type: numeric}
      savings: {type: numeric}
      region: {type: categorical}
      channel: {type: categorical}
    # Short, to suit a trial: the reference is learnt before the simulator's fault begins.
    reference: {span: 5m}
    windows: [10m, 1h, 1d]
    labels: {horizon: 6h}
    findings: {routing: {team: risk}}
