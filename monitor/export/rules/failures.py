"""Alerts for the failures that would otherwise look like a healthy model."""

from monitor.export.rules.alert import Alert, failure, firing, routed
from monitor.export.rules.records import (
    BEHIND,
    GAPS,
    LAST_READY,
    LAST_SERVED,
    MODELS,
    SERVED,
    SILENCE,
    STALE,
    SUPERSEDED,
    USUAL_SILENCE,
    own_topics,
)

_DURATION = "{{ $value | humanizeDuration }}"
_SHARE = "{{ $value | humanizePercentage }}"
_COUNT = '{{ $value | printf "%.0f" }}'
_STEPS = {"30m": "1m", "1h": "1m", "6h": "5m"}
_PAGE_FOR_PREDICTIONS = '{{ if eq $labels.stream "predictions" }}page{{ else }}ticket{{ end }}'


def _of_process(condition: str) -> str:
    """For each model that the process serves."""
    return f"{SERVED} * on (job, instance) group_left () max by (job, instance) (\n  {condition}\n)"


def _of_topic(condition: str) -> str:
    """For each model that reads the topic."""
    read = f"(gapwatch_kafka_topic_info unless on (job, instance) {SUPERSEDED})"
    return f"{read} * on (job, instance, topic) group_left () (\n  {condition}\n)"


def _new_gaps(operator: str) -> str:
    """In the last hour: with `=~` in a cluster's own topics, and with `!~` in the others."""
    gaps = f'{GAPS}{{topic{operator}"{own_topics()}"}}'
    return f"{gaps} - (last_over_time({GAPS}[1d] offset 1h) or {GAPS} * 0) > 0"


def _silent(name: str, stream: str, seconds: int) -> str:
    """Once it fires, only an event ends it: by tomorrow, this silence would be the usual one."""
    silence = f'{SILENCE}{{stream="{stream}"}}'
    goes_on = f"{silence} > {seconds} and on (model) {firing(name)}"
    return f"{silence} > 3 * {USUAL_SILENCE} + {seconds}\nor ({goes_on})"


def _change(selector: str, span: str, by: str = "model", function: str = "increase") -> str:
    """Leaves out the old values that a starting worker passes through, and instances that are gone."""
    recent = f"({selector} unless on (job, instance) {STALE})[{span}:{_STEPS[span]}]"
    return f"sum by (job, instance, {by}) ({function}({recent}) and on (job, instance) {SERVED})"


_UNMATCHED = (
    "(\n  "
    + _change('gapwatch_join_waiting{stream="labels"}', "6h", function="delta")
    + "\n  + "
    + _change('gapwatch_join_expired_total{stream="labels"}', "6h")
    + "\n)"
)
_MATCHED = _change("gapwatch_labels_matched_total", "6h")
_REJECTED = _change("gapwatch_rejected_events_total", "30m", "model, stream")
_READ = _change("gapwatch_events_total", "30m", "model, stream")

ALERTS = [
    Alert(
        "GapwatchDown",
        "A model that was being watched no longer is.",
        f"{{{{ $labels.model }}}}: no gapwatch has answered for this model for {_DURATION}.",
        routed(f"(time() - max by (model) ({LAST_SERVED}) unless on (model) {SERVED})"),
        {"severity": "page", "about": "monitor"},
        {"for": "5m"},
    ),
    Alert(
        "GapwatchAbsent",
        "Prometheus sees no gapwatch at all.",
        "No scrape target serves gapwatch's metrics, so no model is being watched.",
        f"absent(gapwatch_build_info) unless on () {MODELS}",
        {"severity": "page", "about": "monitor"},
        {"for": "5m"},
    ),
    # The one rule that goes by a job's name: nothing else tells that a target which never answered is ours.
    Alert(
        "GapwatchTargetDown",
        "One of several gapwatch targets does not answer.",
        "{{ $labels.instance }} does not answer. A model is not watched, or a cluster is a worker short.",
        f'max by (job, instance) (up{{job=~".*gapwatch.*"}}) == 0\n'
        f"unless on (job, instance) {LAST_SERVED}\nand on () {MODELS}\n",
        {"severity": "ticket", "about": "monitor"},
        {"for": "15m"},
    ),
    failure(
        "GapwatchEvaluationStale",
        "page",
        "gapwatch answers, but with old numbers.",
        f"the metrics were last computed {_DURATION} ago.",
        _of_process(
            "time() - gapwatch_last_evaluation_timestamp_seconds\n"
            "  > 120 + 3 * gapwatch_evaluation_interval_seconds"
        ),
        wait="3m",
    ),
    failure(
        "GapwatchEvaluationFailing",
        "page",
        "A model's statistics cannot be computed.",
        "its evaluation fails, so its rates, gaps and drift are not served.",
        "gapwatch_evaluation_success == 0",
        wait="5m",
    ),
    failure(
        "GapwatchKafkaUnreachable",
        "page",
        "The brokers do not answer.",
        "the brokers do not answer or refuse the login, so nothing is being read.",
        _of_process("gapwatch_kafka_reachable == 0"),
        wait="5m",
    ),
    failure(
        "GapwatchTopicMissing",
        _PAGE_FOR_PREDICTIONS,
        "A topic in the config does not exist.",
        "the brokers have no topic {{ $labels.topic }}, from which it reads {{ $labels.stream }}.",
        _of_topic("gapwatch_kafka_topic_exists == 0"),
        wait="10m",
        by=("topic", "stream"),
    ),
    failure(
        "GapwatchPartitionsUnanswered",
        "page",
        "Some partitions cannot be read.",
        f"{_COUNT} partitions of {{{{ $labels.topic }}}} have no leader that answers, which halts the model.",
        _of_topic("gapwatch_kafka_unanswered_partitions > 0 and gapwatch_kafka_topic_exists == 1"),
        wait="10m",
        by=("topic",),
        adds_up=True,
    ),
    failure(
        "GapwatchRegistryUnreachable",
        "page",
        "The Schema Registry does not answer.",
        "reading is paused until the Schema Registry answers.",
        "gapwatch_kafka_awaiting_registry == 1",
        wait="10m",
    ),
    failure(
        "GapwatchLagGrowing",
        "page",
        "gapwatch is behind its topics, and not gaining.",
        f"it is {_DURATION} behind the clock, and not gaining.",
        "gapwatch_delay_seconds > 600 and deriv(gapwatch_delay_seconds[10m]) > -0.05",
        wait="10m",
    ),
    failure(
        "GapwatchStillCatchingUp",
        "ticket",
        "A backlog has kept findings from notifying for hours.",
        "it has been reading a backlog for over two hours. Until that ends, new findings notify no one.",
        f"gapwatch_catching_up == 1 unless on (job, instance) {SUPERSEDED}",
        wait="2h",
    ),
    failure(
        "GapwatchRecordsLost",
        "ticket",
        "Records were lost before they were read.",
        f"{{{{ $labels.topic }}}} had {_COUNT} gaps in the last hour. Their records are in no statistic.",
        _new_gaps("!~"),
        wait="0m",
        by=("topic",),
    ),
    failure(
        "GapwatchPredictionsStopped",
        "page",
        "No predictions arrive.",
        f"no usable prediction has come for {_DURATION}.",
        _silent("GapwatchPredictionsStopped", "predictions", 15 * 60),
        wait="5m",
        needs_current=True,
    ),
    failure(
        "GapwatchLabelsStopped",
        "ticket",
        "Labels came before, and no longer do.",
        f"no usable label has come for {_DURATION}.",
        _silent("GapwatchLabelsStopped", "labels", 6 * 3600),
        wait="5m",
        needs_current=True,
    ),
    failure(
        "GapwatchLabelsNotMatching",
        "ticket",
        "Most labels find no prediction.",
        f"{_SHARE} of the last six hours' labels found no prediction with their id.",
        f"({_UNMATCHED} >= 50)\n/ ({_UNMATCHED} + {_MATCHED})\n> 0.5",
        wait="30m",
        needs_current=True,
    ),
    failure(
        "GapwatchEventsRejected",
        _PAGE_FOR_PREDICTIONS,
        "Many events are set aside.",
        f"{_SHARE} of the last half hour's {{{{ $labels.stream }}}} were rejected.",
        f"({_REJECTED} >= 10)\n/ {_READ}\n> 0.25",
        wait="5m",
        by=("stream",),
        needs_current=True,
    ),
    failure(
        "GapwatchReferenceNotLearnt",
        "ticket",
        "The reference is overdue, so drift raises no findings.",
        f"its reference is still incomplete after {_DURATION}.",
        f"time() - {LAST_READY} > max by (model) (gapwatch_reference_span_seconds) + 3 * 86400",
        wait="5m",
        needs_current=True,
    ),
    failure(
        "GapwatchDiskBudgetReached",
        "ticket",
        "Waiting events expire early, for lack of room.",
        f"about {_COUNT} waiting events were dropped in the last hour to keep within max_state_size.",
        _change('gapwatch_join_expired_total{reason="disk_budget"}', "1h") + " > 0",
        wait="0m",
    ),
    failure(
        "GapwatchReloadRefused",
        "ticket",
        "A new config was refused.",
        "the last reload was refused. The config before it still runs, and a restart may fail.",
        _of_process("gapwatch_config_reload_success == 0"),
        wait="5m",
    ),
    failure(
        "GapwatchClockStepped",
        "ticket",
        "The system clock has jumped, and the events disagree with it.",
        f"its machine's clock jumped by {_DURATION}. gapwatch keeps its own time for now.",
        _of_process("gapwatch_clock_step_seconds != 0"),
        wait="10m",
    ),
    failure(
        "GapwatchDeadLettersDropped",
        "ticket",
        "Rejected events cannot be copied to the dead-letter topic.",
        f"its gapwatch failed to write about {_COUNT} dead letters in the last hour.",
        _of_process('increase(gapwatch_kafka_dead_letters_total{result="dropped"}[1h]) > 0'),
        wait="0m",
        adds_up=True,
    ),
    # Shards cannot report without the brokers. Those two alerts come earlier, and are then the one page.
    failure(
        "GapwatchShardMissing",
        "page",
        "Part of a cluster's work is done by no worker.",
        f"{_COUNT} of its cluster's shards do not report, so its time stands still.",
        f"min by (model) (\n{_of_process('gapwatch_cluster_stale_shards')}\n"
        f"unless on (job, instance) {BEHIND}\n) > 0\n"
        'unless on (model) ALERTS{alertname=~"GapwatchKafkaUnreachable|GapwatchPartitionsUnanswered"}',
        wait="10m",
    ),
    failure(
        "GapwatchStillRetallying",
        "page",
        "A cluster has not finished taking up a new config or reference.",
        "its shards have been sending their ledgers for over an hour. Until that ends, nothing is judged.",
        "gapwatch_cluster_retallying == 1",
        wait="1h",
    ),
    failure(
        "GapwatchWorkerBehind",
        "ticket",
        "A worker answers, but does not follow its cluster.",
        f"{_COUNT} of its cluster's workers serve old numbers or none. The others serve the present.",
        f"{BEHIND} > bool 0",
        wait="15m",
        adds_up=True,
        even_behind=True,
    ),
    failure(
        "GapwatchWorkerSuperseded",
        "ticket",
        "A worker still runs an older revision of its cluster's config.",
        f"{_COUNT} of its cluster's workers have an older config, and take no shards.",
        _of_process(SUPERSEDED),
        wait="30m",
        adds_up=True,
    ),
    failure(
        "GapwatchClusterRecordsLost",
        "ticket",
        "Records were lost between a cluster's workers.",
        f"{{{{ $labels.topic }}}} had {_COUNT} gaps in the last hour, so the counts are no longer exact.",
        _new_gaps("=~"),
        wait="0m",
        by=("topic",),
    ),
    Alert(
        "GapwatchWatchdog",
        "Always fires, to prove that alerts get through.",
        "Send this alert to a dead man's switch, which tells you when it stops coming.",
        "vector(1)",
        {"severity": "none", "about": "monitor"},
    ),
]
