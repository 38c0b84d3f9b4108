# Written by `gapwatch export`; needs Prometheus 2.42 or later. Each alert is explained in docs/runbooks.md.
# Keep the rules in one group and in this order: the later ones read the earlier ones.
groups:
- name: gapwatch
  rules:
  - record: gapwatch:model_last_served:timestamp
    expr: |
      max by (job, instance, model) (gapwatch_model_configured) * time()
      or on (model)
      (gapwatch:model_last_served:timestamp > time() - 7 * 86400 unless on (job, instance) gapwatch_build_info)
  - record: gapwatch:worker_last_heard:timestamp
    expr: |
      gapwatch_model_configured * on (job, instance) group_left ()
      max by (job, instance) (gapwatch_cluster_shard_heard_timestamp_seconds)
  - record: gapwatch:worker_behind:seconds
    expr: |
      max by (job, instance, model) (max by (model) (gapwatch:worker_last_heard:timestamp) - on (model) group_right () gapwatch:worker_last_heard:timestamp)
      > on (job, instance) group_left () (60 + gapwatch_evaluation_interval_seconds)
  - record: gapwatch:model:info
    expr: |
      topk by (model) (1, max by (model, team, owner, service, product, environment, priority, channel) (
        label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(
          gapwatch_routing_info unless on (job, instance) (gapwatch_cluster_worker_superseded == 1),
          "team", "$1", "routing_team", "(.*)"),
          "owner", "$1", "routing_owner", "(.*)"),
          "service", "$1", "routing_service", "(.*)"),
          "product", "$1", "routing_product", "(.*)"),
          "environment", "$1", "routing_environment", "(.*)"),
          "priority", "$1", "routing_priority", "(.*)"),
          "channel", "$1", "routing_channel", "(.*)")
      ))
      or on (model) (gapwatch:model:info and on (model) gapwatch:model_last_served:timestamp)
      or on (model) group by (model) (gapwatch:model_last_served:timestamp)
  - record: gapwatch:finding:info
    expr: |
      topk by (model, version, kind, attribute, group, subject) (1,
        max by (model, version, kind, attribute, group, subject, severity, message) (
          (
            3 * gapwatch_finding_info{severity="page"}
            or 2 * gapwatch_finding_info{severity="ticket"}
            or gapwatch_finding_info
          )
          and on (job, instance, model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds)
        )
      )
      or on (model, version, kind, attribute, group, subject)
      (gapwatch:finding:info and on (model) gapwatch:model:info unless on (model) ((gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds) unless on (job, instance) (gapwatch_cluster_stale_shards > 0)))
  - record: gapwatch:silence:seconds
    expr: |
      min by (model, stream) (
        gapwatch_event_time_seconds - on (job, instance, model) group_right () gapwatch_last_event_timestamp_seconds
        and on (job, instance, model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds)
      )
      or max by (model, stream) (
        (gapwatch_events_total{stream="predictions"} * 0 + time())
          - on (job, instance) group_left () gapwatch_start_timestamp_seconds
        and on (job, instance, model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds)
      )
  - record: gapwatch:usual_silence:seconds
    expr: |
      max_over_time(gapwatch:silence:seconds[2h] offset 167h)
      or max_over_time(gapwatch:silence:seconds[2h] offset 23h)
      or gapwatch:silence:seconds * 0
  - record: gapwatch:reference_last_ready:timestamp
    expr: |
      max by (model) (gapwatch_reference_ready == 1 unless on (job, instance) gapwatch:worker_behind:seconds) * time()
      or (last_over_time(gapwatch:reference_last_ready:timestamp[1d]) and on (model) gapwatch:model:info)
      or max by (model) (gapwatch:model:info) * time()
  - record: gapwatch:kafka_gaps:total
    expr: |
      max by (model, topic) (
        (
          gapwatch_kafka_topic_info
          * on (job, instance, topic) group_left () sum by (job, instance, topic) (gapwatch_kafka_gaps_total)
          or gapwatch_model_configured * on (job, instance) group_left (topic)
          sum by (job, instance, topic) (gapwatch_kafka_gaps_total{topic=~"gapwatch[.][^.]+[.](routed)"})
          or gapwatch_model_configured * on (job, instance) group_left (topic)
          sum by (job, instance, topic) (gapwatch_kafka_gaps_total{topic=~"gapwatch[.][^.]+[.](reports)"})
        )
        unless on (job, instance) (gapwatch_cluster_stale_shards > 0)
      )
      or (gapwatch:kafka_gaps:total and on (model) gapwatch:model:info unless on (model) (gapwatch_model_configured unless on (job, instance) (gapwatch_cluster_stale_shards > 0)))
  - alert: GapwatchFairnessGap
    expr: |
      gapwatch:finding:info{kind="fairness_gap", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: A group's rate differs from its baseline's by more than the tolerance.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchfairnessgap
  - alert: GapwatchReviewGap
    expr: |
      gapwatch:finding:info{kind="review_gap", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Human review adds a gap between groups that the model's decisions lack.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchreviewgap
  - alert: GapwatchConceptDrift
    expr: |
      gapwatch:finding:info{kind="concept_drift", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Labels differ from what the calibrated scores expected of them.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchconceptdrift
  - alert: GapwatchPerformanceDrop
    expr: |
      gapwatch:finding:info{kind="performance_drop", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: The model errs more than in the reference or the version before.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchperformancedrop
  - alert: GapwatchDataQuality
    expr: |
      gapwatch:finding:info{kind="data_quality", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Values are missing, unseen or out of range, or events are rejected.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchdataquality
  - alert: GapwatchEstimatedFairnessGap
    expr: |
      gapwatch:finding:info{kind="estimated_fairness_gap", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Judged from calibrated scores, without labels, a group's error rate differs from its baseline's.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchestimatedfairnessgap
  - alert: GapwatchPredictionDrift
    expr: |
      gapwatch:finding:info{kind="prediction_drift", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Scores or decisions are distributed differently from the reference.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchpredictiondrift
  - alert: GapwatchFeatureDrift
    expr: |
      gapwatch:finding:info{kind="feature_drift", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: An input is distributed differently from the reference.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchfeaturedrift
  - alert: GapwatchMultivariateDrift
    expr: |
      gapwatch:finding:info{kind="multivariate_drift", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Taken together, the inputs differ from the reference.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchmultivariatedrift
  - alert: GapwatchPopulationShift
    expr: |
      gapwatch:finding:info{kind="population_shift", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: A group's share has changed, or its attribute has stopped arriving.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchpopulationshift
  - alert: GapwatchProxyGrowth
    expr: |
      gapwatch:finding:info{kind="proxy_growth", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: An input or the score reveals more of a group than it used to.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchproxygrowth
  - alert: GapwatchLabelCoverage
    expr: |
      gapwatch:finding:info{kind="label_coverage", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Labels have stopped, slowed or stopped matching, or reach one group less.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchlabelcoverage
  - alert: GapwatchSelectiveLabels
    expr: |
      gapwatch:finding:info{kind="selective_labels", severity!="info"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: '{{ $labels.severity }}'
      about: model
      message: ''
    annotations:
      summary: Outcomes are known for one decision only, so error rates cannot be measured.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchselectivelabels
  - alert: GapwatchInsufficientData
    expr: |
      gapwatch:finding:info{kind="insufficient_data"}
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    labels:
      severity: info
      about: model
      message: ''
    annotations:
      summary: A group or criterion cannot be judged.
      description: '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: {{ $labels.message }}'
      runbook_url: docs/runbooks.md#gapwatchinsufficientdata
  - alert: GapwatchDown
    expr: |
      (time() - max by (model) (gapwatch:model_last_served:timestamp) unless on (model) gapwatch_model_configured)
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
    for: 5m
    labels:
      severity: page
      about: monitor
    annotations:
      summary: A model that was being watched no longer is.
      description: '{{ $labels.model }}: no gapwatch has answered for this model for {{ $value | humanizeDuration }}.'
      runbook_url: docs/runbooks.md#gapwatchdown
  - alert: GapwatchAbsent
    expr: absent(gapwatch_build_info) unless on () gapwatch:model:info
    for: 5m
    labels:
      severity: page
      about: monitor
    annotations:
      summary: Prometheus sees no gapwatch at all.
      description: No scrape target serves gapwatch's metrics, so no model is being watched.
      runbook_url: docs/runbooks.md#gapwatchabsent
  - alert: GapwatchTargetDown
    expr: |
      max by (job, instance) (up{job=~".*gapwatch.*"}) == 0
      unless on (job, instance) gapwatch:model_last_served:timestamp
      and on () gapwatch:model:info
    for: 15m
    labels:
      severity: ticket
      about: monitor
    annotations:
      summary: One of several gapwatch targets does not answer.
      description: '{{ $labels.instance }} does not answer. A model is not watched, or a cluster is a worker short.'
      runbook_url: docs/runbooks.md#gapwatchtargetdown
  - alert: GapwatchEvaluationStale
    expr: |
      max by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          time() - gapwatch_last_evaluation_timestamp_seconds
          > 120 + 3 * gapwatch_evaluation_interval_seconds
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchEvaluationStale", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 3m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: gapwatch answers, but with old numbers.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}the metrics were last computed {{ $value | humanizeDuration }} ago.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchevaluationstale
  - alert: GapwatchEvaluationFailing
    expr: |
      max by (model) (
        (gapwatch_evaluation_success == 0)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchEvaluationFailing", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: A model's statistics cannot be computed.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}its evaluation fails, so its rates, gaps and drift are not served.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchevaluationfailing
  - alert: GapwatchKafkaUnreachable
    expr: |
      max by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          gapwatch_kafka_reachable == 0
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchKafkaUnreachable", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: The brokers do not answer.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}the brokers do not answer or refuse the login, so nothing is being read.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchkafkaunreachable
  - alert: GapwatchTopicMissing
    expr: |
      max by (model, topic, stream) (
        ((gapwatch_kafka_topic_info unless on (job, instance) (gapwatch_cluster_worker_superseded == 1)) * on (job, instance, topic) group_left () (
          gapwatch_kafka_topic_exists == 0
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model, topic, stream) (ALERTS{alertname="GapwatchTopicMissing", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: '{{ if eq $labels.stream "predictions" }}page{{ else }}ticket{{ end }}'
      about: monitor
      alertstate: ''
    annotations:
      summary: A topic in the config does not exist.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}the brokers have no topic {{ $labels.topic }}, from which it reads {{ $labels.stream }}.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchtopicmissing
  - alert: GapwatchPartitionsUnanswered
    expr: |
      (sum by (model, topic) (
        ((gapwatch_kafka_topic_info unless on (job, instance) (gapwatch_cluster_worker_superseded == 1)) * on (job, instance, topic) group_left () (
          gapwatch_kafka_unanswered_partitions > 0 and gapwatch_kafka_topic_exists == 1
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
        and on (job, instance) gapwatch_cluster_judge
      ) or max by (model, topic) (
        ((gapwatch_kafka_topic_info unless on (job, instance) (gapwatch_cluster_worker_superseded == 1)) * on (job, instance, topic) group_left () (
          gapwatch_kafka_unanswered_partitions > 0 and gapwatch_kafka_topic_exists == 1
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      ))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model, topic) (ALERTS{alertname="GapwatchPartitionsUnanswered", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: Some partitions cannot be read.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $value | printf "%.0f" }} partitions of {{ $labels.topic }} have no leader that answers, which halts the model.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchpartitionsunanswered
  - alert: GapwatchRegistryUnreachable
    expr: |
      max by (model) (
        (gapwatch_kafka_awaiting_registry == 1)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchRegistryUnreachable", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: The Schema Registry does not answer.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}reading is paused until the Schema Registry answers.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchregistryunreachable
  - alert: GapwatchLagGrowing
    expr: |
      max by (model) (
        (gapwatch_delay_seconds > 600 and deriv(gapwatch_delay_seconds[10m]) > -0.05)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchLagGrowing", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: gapwatch is behind its topics, and not gaining.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}it is {{ $value | humanizeDuration }} behind the clock, and not gaining.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchlaggrowing
  - alert: GapwatchStillCatchingUp
    expr: |
      max by (model) (
        (gapwatch_catching_up == 1 unless on (job, instance) (gapwatch_cluster_worker_superseded == 1))
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchStillCatchingUp", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 2h
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: A backlog has kept findings from notifying for hours.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}it has been reading a backlog for over two hours. Until that ends, new findings notify no one.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchstillcatchingup
  - alert: GapwatchRecordsLost
    expr: |
      max by (model, topic) (
        (gapwatch:kafka_gaps:total{topic!~"gapwatch[.][^.]+[.](routed|reports)"} - (last_over_time(gapwatch:kafka_gaps:total[1d] offset 1h) or gapwatch:kafka_gaps:total * 0) > 0)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model, topic) (ALERTS{alertname="GapwatchRecordsLost", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 0m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: Records were lost before they were read.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $labels.topic }} had {{ $value | printf "%.0f" }} gaps in the last hour. Their records are in no statistic.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchrecordslost
  - alert: GapwatchPredictionsStopped
    expr: |
      (max by (model) (
        (gapwatch:silence:seconds{stream="predictions"} > 3 * gapwatch:usual_silence:seconds + 900
        or (gapwatch:silence:seconds{stream="predictions"} > 900 and on (model) ALERTS{alertname="GapwatchPredictionsStopped", alertstate="firing"}))
        unless on (job, instance) gapwatch:worker_behind:seconds
      ) and on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchPredictionsStopped", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: No predictions arrive.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}no usable prediction has come for {{ $value | humanizeDuration }}.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchpredictionsstopped
  - alert: GapwatchLabelsStopped
    expr: |
      (max by (model) (
        (gapwatch:silence:seconds{stream="labels"} > 3 * gapwatch:usual_silence:seconds + 21600
        or (gapwatch:silence:seconds{stream="labels"} > 21600 and on (model) ALERTS{alertname="GapwatchLabelsStopped", alertstate="firing"}))
        unless on (job, instance) gapwatch:worker_behind:seconds
      ) and on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchLabelsStopped", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: Labels came before, and no longer do.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}no usable label has come for {{ $value | humanizeDuration }}.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchlabelsstopped
  - alert: GapwatchLabelsNotMatching
    expr: |
      (max by (model) (
        (((
          sum by (job, instance, model) (delta((gapwatch_join_waiting{stream="labels"} unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[6h:5m]) and on (job, instance) gapwatch_model_configured)
          + sum by (job, instance, model) (increase((gapwatch_join_expired_total{stream="labels"} unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[6h:5m]) and on (job, instance) gapwatch_model_configured)
        ) >= 50)
        / ((
          sum by (job, instance, model) (delta((gapwatch_join_waiting{stream="labels"} unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[6h:5m]) and on (job, instance) gapwatch_model_configured)
          + sum by (job, instance, model) (increase((gapwatch_join_expired_total{stream="labels"} unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[6h:5m]) and on (job, instance) gapwatch_model_configured)
        ) + sum by (job, instance, model) (increase((gapwatch_labels_matched_total unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[6h:5m]) and on (job, instance) gapwatch_model_configured))
        > 0.5)
        unless on (job, instance) gapwatch:worker_behind:seconds
      ) and on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchLabelsNotMatching", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
    for: 30m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: Most labels find no prediction.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $value | humanizePercentage }} of the last six hours'' labels found no prediction with their id.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchlabelsnotmatching
  - alert: GapwatchEventsRejected
    expr: |
      (max by (model, stream) (
        ((sum by (job, instance, model, stream) (increase((gapwatch_rejected_events_total unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[30m:1m]) and on (job, instance) gapwatch_model_configured) >= 10)
        / sum by (job, instance, model, stream) (increase((gapwatch_events_total unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[30m:1m]) and on (job, instance) gapwatch_model_configured)
        > 0.25)
        unless on (job, instance) gapwatch:worker_behind:seconds
      ) and on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model, stream) (ALERTS{alertname="GapwatchEventsRejected", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: '{{ if eq $labels.stream "predictions" }}page{{ else }}ticket{{ end }}'
      about: monitor
      alertstate: ''
    annotations:
      summary: Many events are set aside.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $value | humanizePercentage }} of the last half hour''s {{ $labels.stream }} were rejected.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatcheventsrejected
  - alert: GapwatchReferenceNotLearnt
    expr: |
      (max by (model) (
        (time() - gapwatch:reference_last_ready:timestamp > max by (model) (gapwatch_reference_span_seconds) + 3 * 86400)
        unless on (job, instance) gapwatch:worker_behind:seconds
      ) and on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchReferenceNotLearnt", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) (gapwatch_catching_up == 0 unless on (job, instance) gapwatch:worker_behind:seconds))
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: The reference is overdue, so drift raises no findings.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}its reference is still incomplete after {{ $value | humanizeDuration }}.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchreferencenotlearnt
  - alert: GapwatchDiskBudgetReached
    expr: |
      max by (model) (
        (sum by (job, instance, model) (increase((gapwatch_join_expired_total{reason="disk_budget"} unless on (job, instance) (gapwatch_cluster_stale_shards > 0))[1h:1m]) and on (job, instance) gapwatch_model_configured) > 0)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchDiskBudgetReached", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 0m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: Waiting events expire early, for lack of room.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}about {{ $value | printf "%.0f" }} waiting events were dropped in the last hour to keep within max_state_size.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchdiskbudgetreached
  - alert: GapwatchReloadRefused
    expr: |
      max by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          gapwatch_config_reload_success == 0
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchReloadRefused", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 5m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: A new config was refused.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}the last reload was refused. The config before it still runs, and a restart may fail.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchreloadrefused
  - alert: GapwatchClockStepped
    expr: |
      max by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          gapwatch_clock_step_seconds != 0
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchClockStepped", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: The system clock has jumped, and the events disagree with it.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}its machine''s clock jumped by {{ $value | humanizeDuration }}. gapwatch keeps its own time for now.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchclockstepped
  - alert: GapwatchDeadLettersDropped
    expr: |
      (sum by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          increase(gapwatch_kafka_dead_letters_total{result="dropped"}[1h]) > 0
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
        and on (job, instance) gapwatch_cluster_judge
      ) or max by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          increase(gapwatch_kafka_dead_letters_total{result="dropped"}[1h]) > 0
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      ))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchDeadLettersDropped", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 0m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: Rejected events cannot be copied to the dead-letter topic.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}its gapwatch failed to write about {{ $value | printf "%.0f" }} dead letters in the last hour.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchdeadlettersdropped
  - alert: GapwatchShardMissing
    expr: |
      max by (model) (
        (min by (model) (
        gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          gapwatch_cluster_stale_shards
        )
        unless on (job, instance) gapwatch:worker_behind:seconds
        ) > 0
        unless on (model) ALERTS{alertname=~"GapwatchKafkaUnreachable|GapwatchPartitionsUnanswered"})
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchShardMissing", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 10m
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: Part of a cluster's work is done by no worker.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $value | printf "%.0f" }} of its cluster''s shards do not report, so its time stands still.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchshardmissing
  - alert: GapwatchStillRetallying
    expr: |
      max by (model) (
        (gapwatch_cluster_retallying == 1)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchStillRetallying", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 1h
    keep_firing_for: 5m
    labels:
      severity: page
      about: monitor
      alertstate: ''
    annotations:
      summary: A cluster has not finished taking up a new config or reference.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}its shards have been sending their ledgers for over an hour. Until that ends, nothing is judged.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchstillretallying
  - alert: GapwatchWorkerBehind
    expr: |
      (sum by (model) (
        gapwatch:worker_behind:seconds > bool 0
        and on (job, instance) gapwatch_cluster_judge
      ) or max by (model) (
        gapwatch:worker_behind:seconds > bool 0
      ))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchWorkerBehind", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 15m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: A worker answers, but does not follow its cluster.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $value | printf "%.0f" }} of its cluster''s workers serve old numbers or none. The others serve the present.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchworkerbehind
  - alert: GapwatchWorkerSuperseded
    expr: |
      (sum by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          (gapwatch_cluster_worker_superseded == 1)
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
        and on (job, instance) gapwatch_cluster_judge
      ) or max by (model) (
        (gapwatch_model_configured * on (job, instance) group_left () max by (job, instance) (
          (gapwatch_cluster_worker_superseded == 1)
        ))
        unless on (job, instance) gapwatch:worker_behind:seconds
      ))
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model) (ALERTS{alertname="GapwatchWorkerSuperseded", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 30m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: A worker still runs an older revision of its cluster's config.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $value | printf "%.0f" }} of its cluster''s workers have an older config, and take no shards.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchworkersuperseded
  - alert: GapwatchClusterRecordsLost
    expr: |
      max by (model, topic) (
        (gapwatch:kafka_gaps:total{topic=~"gapwatch[.][^.]+[.](routed|reports)"} - (last_over_time(gapwatch:kafka_gaps:total[1d] offset 1h) or gapwatch:kafka_gaps:total * 0) > 0)
        unless on (job, instance) gapwatch:worker_behind:seconds
      )
      * on (model) group_left (team, owner, service, product, environment, priority, channel) gapwatch:model:info
      or on (model, topic) (ALERTS{alertname="GapwatchClusterRecordsLost", alertstate="firing"} and on (model) gapwatch:model:info unless on (model) gapwatch_model_configured)
    for: 0m
    keep_firing_for: 5m
    labels:
      severity: ticket
      about: monitor
      alertstate: ''
    annotations:
      summary: Records were lost between a cluster's workers.
      description: '{{ $labels.model }}: {{ if $labels.alertstate }}gapwatch is down or catching up, so this could not be checked again.{{ else }}{{ $labels.topic }} had {{ $value | printf "%.0f" }} gaps in the last hour, so the counts are no longer exact.{{ end }}'
      runbook_url: docs/runbooks.md#gapwatchclusterrecordslost
  - alert: GapwatchWatchdog
    expr: vector(1)
    labels:
      severity: none
      about: monitor
    annotations:
      summary: Always fires, to prove that alerts get through.
      description: Send this alert to a dead man's switch, which tells you when it stops coming.
      runbook_url: docs/runbooks.md#gapwatchwatchdog
