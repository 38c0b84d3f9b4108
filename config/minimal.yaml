# The least that `gapwatch run` needs. It expects events like these, on a broker at localhost:9092:
#
#   credit.predictions  {"id": "a17", "timestamp": "2027-01-02T10:00:00Z", "score": 0.71, "sex": "female"}
#   credit.labels       {"id": "a17", "timestamp": "2027-02-01T08:30:00Z", "label": 1}
#
# Check a config with `gapwatch validate --config FILE`.
models:
  credit:
    topics: {predictions: credit.predictions, labels: credit.labels}
    groups:
      sex: {}
