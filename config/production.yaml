# The settings around the models, for a secured cluster. The environment overrides any of them:
# GAPWATCH_HTTP__PORT=9000, GAPWATCH_MODELS__CREDIT__THRESHOLD=0.6. Relative paths start at this file's
# folder. SIGHUP reloads the file; only state_dir, http.host and http.port need a restart.
kafka:
  bootstrap_servers: [kafka-1.example.com:9093, kafka-2.example.com:9093]
  tls: {ca_file: /etc/gapwatch/ca.pem}
  sasl:
    mechanism: SCRAM-SHA-512
    username: gapwatch
    password_file: /etc/gapwatch/kafka-password   # or GAPWATCH_KAFKA__SASL__PASSWORD
  dead_letter_topic: gapwatch.rejected            # gets whole events, so guard it like their topics

http:
  host: 0.0.0.0
  port: 9817
  tls: {cert_file: /etc/gapwatch/server.pem, key_file: /etc/gapwatch/server.key}
  token_file: /etc/gapwatch/token                 # or GAPWATCH_HTTP__TOKEN

state_dir: /var/lib/gapwatch
max_state_size: 20GB      # past it the oldest waiting rows expire early, counted and alerted on
evaluate_every: 15s
privacy: {min_count: 5}   # smaller groups' statistics are withheld; findings never are
log: {level: info, format: json}

models:
  credit:
    topics: {predictions: credit.predictions, labels: credit.labels}
    groups:
      sex: {baseline: male}
      race: {}
    features:
      income: {type: numeric}
      region: {type: categorical}
    fairness:
      accepted:
        # You are told again when it widens past its own tolerance, or when this expires.
        - attribute: sex
          group: female
          rate: tpr
          tolerance: 0.08
          reason: Known from validation; retraining is planned.
          expires: 2030-01-01

  # Several models share one daemon. Each keeps its own time, unless they share a topic.
  screening:
    topics: {predictions: screening.predictions}  # no labels: selection rates and drift only
    groups: [sex, race]
    fairness: {criteria: [demographic_parity]}
