# Loans: some 3,000 decisions a day. Only approved loans get an outcome, 6 to 24 months later.
#
#   loans.decisions  {"application_id": "L-1042", "decided_at": "2027-01-02T10:00:00Z", "fico": 702,
#                     "decision": "approve", "income": 52000, "debt_to_income": 0.31, "purpose": "car",
#                     "applicant": {"sex": "F", "race": "asian", "age": 41}}
#   loans.outcomes   {"loan_id": "L-1042", "closed_at": "2028-06-30", "outcome": "repaid"}
models:
  loans:
    topics: {predictions: loans.decisions, labels: loans.outcomes}
    fields:
      id: {predictions: application_id, labels: loan_id}
      timestamp: {predictions: decided_at, labels: closed_at}
      score: fico
      prediction: decision
      label: outcome
    positive: {prediction: approve, label: repaid}
    negative: {prediction: deny, label: default}
    values:
      label: {charged_off: default}   # another spelling of the same outcome
    threshold: 660                    # FICO points are no probability, so there is no default
    groups:
      sex:
        field: applicant.sex
        values: {F: female, M: male}
        baseline: male
      race: {field: applicant.race}   # compared with the reference's largest group
      age: {field: applicant.age, edges: [25, 62]}
    features:
      income: {type: numeric}
      debt_to_income: {type: numeric}
      purpose: {type: categorical}
    # Learnt from the stream. Better, if you have them: the model's validation data, as {path: FILE}.
    reference: {first: 10000, span: 28d}
    windows: [1d, 30d, 365d]          # an hour holds too few decisions to show anything
    labels: {horizon: 1100d}          # longer than the slowest outcome
    fairness:
      # Refusals have no outcome, so error rates cannot be known. These two can: who is approved,
      # and how many of the approved repay.
      criteria: [demographic_parity, predictive_parity]
      ratio: 0.8                      # the four-fifths rule
