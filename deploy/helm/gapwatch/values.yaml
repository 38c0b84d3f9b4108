# Build the image from deploy/Dockerfile and push it to your own registry.
image:
  repository: gapwatch
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Above 1, the pods are the workers of a cluster named NAMESPACE-RELEASE. See docs/deploying.md.
replicas: 1
# To turn an installed single worker into a cluster: true, once `gapwatch state share` has run in its pod.
stateShared: false
# To turn a cluster into a single worker, which then lacks the cluster's state: the cluster's name.
abandonCluster: ""

# The config file, as text: --set-file config=gapwatch.yaml. A change restarts the pods, one at a time.
# The chart sets state_dir, http.host and http.port, and cluster.name where that is left out.
# A `cluster` section makes a cluster even of one pod. Raise its `revision` with every change of `models`.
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

# For each pod. Kubernetes refuses a later change of these.
persistence:
  size: 30Gi  # above the config's max_state_size (20GB): for compaction, and as one pod may get every shard
  storageClass: ""

# For each pod. In a cluster, one pod runs every shard for a moment when `models` change.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

# With more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# For a cluster. The chart adds the labelSelector.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}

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
