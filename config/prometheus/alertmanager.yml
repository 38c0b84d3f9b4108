# Routing for gapwatch's alerts. The receivers are empty: until you fill them in, no one is told.
route:
  receiver: tickets
  # One notification per model, however many of its findings open together.
  group_by: [model, severity]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 3d
  routes:
    - matchers: ['alertname="GapwatchWatchdog"']
      receiver: dead-mans-switch
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    - matchers: ['severity="info"']
      receiver: no-one
    # A model's findings.routing labels are on all its alerts. To give a team its own pages:
    # - matchers: ['team="risk"', 'severity="page"']
    #   receiver: risk-pager
    - matchers: ['severity="page"']
      receiver: pager
      repeat_interval: 12h
      routes:
        # One notification per failure of the monitor, however many models it touches.
        - matchers: ['about="monitor"']
          group_by: [alertname]
    - matchers: ['about="monitor"']
      group_by: [alertname]

# A cause mutes its symptoms. A finding is muted only where a failure says the same thing.
inhibit_rules:
  - source_matchers: ['alertname=~"GapwatchDown|GapwatchEvaluationStale"']
    target_matchers: ['about="monitor"', 'alertname!~"GapwatchDown|GapwatchEvaluationStale"']
    equal: [model]
  - source_matchers:
      - alertname=~"GapwatchKafkaUnreachable|GapwatchPartitionsUnanswered|GapwatchRegistryUnreachable"
    target_matchers: ['alertname=~"GapwatchLagGrowing|GapwatchStillCatchingUp"']
    equal: [model]
  - source_matchers:
      - alertname=~"GapwatchKafkaUnreachable|GapwatchPartitionsUnanswered|GapwatchShardMissing"
    target_matchers: ['alertname="GapwatchStillRetallying"']
    equal: [model]
  - source_matchers: ['alertname=~"GapwatchShardMissing|GapwatchStillRetallying"']
    target_matchers: ['alertname=~"GapwatchLagGrowing|GapwatchStillCatchingUp|GapwatchPredictionsStopped"']
    equal: [model]
  - source_matchers: ['alertname="GapwatchLagGrowing"']
    target_matchers: ['alertname="GapwatchStillCatchingUp"']
    equal: [model]
  - source_matchers: ['alertname=~"GapwatchTopicMissing|GapwatchEventsRejected"', 'stream="predictions"']
    target_matchers: ['alertname=~"GapwatchPredictionsStopped|GapwatchLabelsNotMatching"']
    equal: [model]
  - source_matchers: ['alertname=~"GapwatchTopicMissing|GapwatchEventsRejected"', 'stream="labels"']
    target_matchers: ['alertname="GapwatchLabelsStopped"']
    equal: [model]
  - source_matchers: ['alertname=~"GapwatchLabelsStopped|GapwatchLabelsNotMatching"']
    target_matchers: ['alertname="GapwatchLabelCoverage"', 'attribute="all"']
    equal: [model]
  - source_matchers: ['alertname="GapwatchEventsRejected"', 'stream="predictions"']
    target_matchers: ['alertname="GapwatchDataQuality"', 'subject="predictions"']
    equal: [model]
  - source_matchers: ['alertname="GapwatchEventsRejected"', 'stream="labels"']
    target_matchers: ['alertname="GapwatchDataQuality"', 'subject="labels"']
    equal: [model]

receivers:
  - name: pager
    # pagerduty_configs: [{routing_key: KEY, description: '{{ range .Alerts }}{{ .Annotations.description }} {{ end }}'}]
  - name: tickets
    # webhook_configs: [{url: URL}]
  - name: dead-mans-switch
    # webhook_configs: [{url: URL, send_resolved: false}]
  - name: no-one
