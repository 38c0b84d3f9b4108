# Build the image from deploy/Dockerfile and push it to your own registry.
image:
  repository: gapwatch
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The config file, as text: --set-file config=gapwatch.yaml. A change restarts the pod.
# The chart sets state_dir, http.host and http.port.
config: |
  kafka: {bootstrap_servers: "kafka:9092"}
  models:
    credit:
      topics: {predictions: credit.predictions, labels: credit.labels}
      groups: [sex, race]

# Names of Secrets that you have made.
secrets:
  env: ""    # its keys become variables, such as GAPWATCH_KAFKA__SASL__PASSWORD
  files: ""  # its keys become files in /etc/gapwatch/secrets, such as certificates
  token: ""  # its key `token` guards the HTTP port; the ServiceMonitor sends it

# Set it where the config has http.tls, and give serviceMonitor.tlsConfig.
https: false

persistence:
  size: 30Gi  # above the config's max_state_size (20GB), for compaction
  storageClass: ""

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: true
  labels: {}
  interval: 30s
  tlsConfig: {}
# The rules and dashboards cover every gapwatch that Prometheus sees: enable them in one release only.
prometheusRule:
  enabled: true
  labels: {}
  runbookUrl: ""  # where your team reads docs/runbooks.md
dashboards:
  enabled: true
  labels: {grafana_dashboard: "1"}  # what Grafana's sidecar looks for

# For a reference file, say.
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
