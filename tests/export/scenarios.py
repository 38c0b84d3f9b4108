"""Scenarios for `promtool test rules`: a healthy gapwatch, and how each alert departs from it."""

from collections.abc import Callable
from dataclasses import dataclass, field

# A series is a function of the minute. None means that it is not served.
Series = dict[str, Callable[[int], float | None]]

HOUR, DAY = 60, 1440
MODEL = 'model="credit"'
PREDICTIONS, LABELS = f'{MODEL},stream="predictions"', f'{MODEL},stream="labels"'
TOPIC = 'topic="scores"'


def always(value):
    return lambda minute: value


def between(start, end, value, otherwise=None):
    return lambda minute: value if start <= minute < end else otherwise


def counting(per_minute, start=0, end=10**9):
    """Rises from `start` until `end`."""
    return lambda minute: per_minute * (min(max(minute, start), end) - start)


def now(minute):
    return 60 * minute


def stuck(start, end):
    """A timestamp that stands still for a while."""
    return lambda minute: now(start if start <= minute < end else minute)


HEALTHY: Series = {
    'build_info{release="1"}': always(1),
    "start_timestamp_seconds{}": always(0),
    "last_evaluation_timestamp_seconds{}": now,
    "evaluation_interval_seconds{}": always(15),
    "config_reload_success{}": always(1),
    "clock_step_seconds{}": always(0),
    "kafka_reachable{}": always(1),
    'kafka_dead_letters_total{result="dropped"}': always(0),
    f"kafka_topic_info{{{PREDICTIONS},{TOPIC}}}": always(1),
    f"kafka_topic_exists{{{TOPIC}}}": always(1),
    f"kafka_unanswered_partitions{{{TOPIC}}}": always(0),
    f'kafka_gaps_total{{{TOPIC},reason="retention"}}': always(0),
    f"kafka_awaiting_registry{{{MODEL}}}": always(0),
    f"model_configured{{{MODEL}}}": always(1),
    f'routing_info{{{MODEL},routing_team="risk"}}': always(1),
    f"evaluation_success{{{MODEL}}}": always(1),
    f"catching_up{{{MODEL}}}": always(0),
    f"delay_seconds{{{MODEL}}}": always(1),
    f"event_time_seconds{{{MODEL}}}": now,
    f"reference_ready{{{MODEL}}}": always(1),
    f"reference_span_seconds{{{MODEL}}}": always(3600),
    f"last_event_timestamp_seconds{{{PREDICTIONS}}}": now,
    f"last_event_timestamp_seconds{{{LABELS}}}": now,
    f"events_total{{{PREDICTIONS}}}": counting(100),
    f"events_total{{{LABELS}}}": counting(100),
    f'rejected_events_total{{{PREDICTIONS},reason="not_json"}}': counting(1),
    f"labels_matched_total{{{MODEL}}}": counting(99),
    f"join_waiting{{{LABELS}}}": counting(1),
    f'join_expired_total{{{LABELS},reason="disk_budget"}}': always(0),
}


def finding(kind, severity, message="It is worse."):
    labels = f'version="all",kind="{kind}",attribute="race",group="asian",subject="tpr"'
    return f'finding_info{{{MODEL},{labels},severity="{severity}",message="{message}"}}'


GAP = {finding("fairness_gap", "page"): between(5, 10**9, 1)}

STALE = "cluster_stale_shards{}"
HEARD = 'cluster_shard_heard_timestamp_seconds{shard="0"}'
SUPERSEDED = "cluster_worker_superseded{}"
OWN_GAPS = 'kafka_gaps_total{topic="gapwatch.risk.routed",reason="truncated"}'
WORKER: Series = HEALTHY | {
    STALE: always(0),
    HEARD: now,
    SUPERSEDED: always(0),
    OWN_GAPS: always(0),
    OWN_GAPS.replace("routed", "reports"): always(0),
    "cluster_judge{}": always(0),
    f"cluster_retallying{{{MODEL}}}": always(0),
}
# The series that a worker takes from its copy of the judge's state.
_MERGED = (
    *("event_", "events_", "last_event_", "rejected_", "labels_", "join_", "reference_ready", "finding_"),
    *("evaluation_success", "kafka_gaps_", "cluster_retallying"),
)


def merged(series: Series) -> Series:
    return {name: values for name, values in series.items() if name.startswith(_MERGED)}


def three(series: Series) -> dict[str, Series]:
    """Workers whose copies are of different moments, and so whose counts and times differ a little."""

    def behind(name, values, seconds):
        if not (name == HEARD or name.startswith(("event_time", "last_event_", "events_total"))):
            return values
        return lambda minute: None if values(minute) is None else max(values(minute) - seconds, 0)

    return {
        instance: {name: behind(name, values, seconds) for name, values in series.items()}
        for instance, seconds in (("a", 0), ("b", 5), ("c", 20))
    }


def as_of(series: Series, then: int, start: int, end: int = 10**9) -> Series:
    """From `start` to `end`, a worker's copy is that of the minute `then`."""
    copy = merged(series) | {HEARD: series[HEARD]}
    old = {name: lambda minute, own=own: own(then) for name, own in copy.items()}
    return during(
        series, old | {STALE: always(6), f"delay_seconds{{{MODEL}}}": lambda at: now(at - then)}, start, end
    )


def starting(series: Series, start: int, end: int) -> Series:
    """A worker with an empty disk: it is away until `start`, and has no copy until `end`."""
    blank = dict.fromkeys([*merged(series), f"delay_seconds{{{MODEL}}}"], always(None))
    blank |= {STALE: always(6), HEARD: always(0), f"catching_up{{{MODEL}}}": always(1)}
    return down(
        during(series, blank, start, end) | {"start_timestamp_seconds{}": always(now(start))}, 0, start
    )


def during(series: Series, others: Series, start: int, end: int) -> Series:
    return series | {
        name: lambda minute, name=name: (others if start <= minute < end else series)[name](minute)
        for name in others
    }


def down(series: Series, start, end=10**9) -> Series:
    return {
        name: lambda minute, own=own: None if start <= minute < end else own(minute)
        for name, own in series.items()
    }


@dataclass
class Case:
    """At the three `minutes`, the alert is still quiet, fires alone, and has resolved."""

    series: Series
    minutes: tuple[int, int, int]
    severity: str
    description: str
    labels: dict[str, str] = field(default_factory=dict)


FAILURES = {
    "GapwatchDown": Case(
        down(HEALTHY, 12, 40), (16, 21, 41), "page", "no gapwatch has answered for this model for 10m 0s."
    ),
    "GapwatchEvaluationStale": Case(
        {"last_evaluation_timestamp_seconds{}": stuck(10, 30)},
        (15, 20, 40),
        "page",
        "the metrics were last computed 10m 0s ago.",
    ),
    "GapwatchEvaluationFailing": Case(
        {f"evaluation_success{{{MODEL}}}": between(10, 30, 0, 1)},
        (14, 16, 40),
        "page",
        "its evaluation fails, so its rates, gaps and drift are not served.",
    ),
    "GapwatchKafkaUnreachable": Case(
        {"kafka_reachable{}": between(10, 30, 0, 1)},
        (14, 16, 40),
        "page",
        "the brokers do not answer or refuse the login, so nothing is being read.",
    ),
    "GapwatchTopicMissing": Case(
        {f"kafka_topic_exists{{{TOPIC}}}": between(10, 30, 0, 1)},
        (19, 21, 40),
        "page",
        "the brokers have no topic scores, from which it reads predictions.",
        {"topic": "scores", "stream": "predictions"},
    ),
    "GapwatchPartitionsUnanswered": Case(
        {f"kafka_unanswered_partitions{{{TOPIC}}}": between(10, 30, 2, 0)},
        (19, 21, 40),
        "page",
        "2 partitions of scores have no leader that answers, which halts the model.",
        {"topic": "scores"},
    ),
    "GapwatchRegistryUnreachable": Case(
        {f"kafka_awaiting_registry{{{MODEL}}}": between(10, 30, 1, 0)},
        (19, 21, 40),
        "page",
        "reading is paused until the Schema Registry answers.",
    ),
    "GapwatchLagGrowing": Case(
        # Still far behind at the end, but gaining.
        {f"delay_seconds{{{MODEL}}}": lambda minute: 30 * min(minute, 120 - minute)},
        (28, 40, 80),
        "page",
        "it is 20m 0s behind the clock, and not gaining.",
    ),
    "GapwatchStillCatchingUp": Case(
        {f"catching_up{{{MODEL}}}": between(10, 150, 1, 0)},
        (125, 135, 160),
        "ticket",
        "it has been reading a backlog for over two hours. Until that ends, new findings notify no one.",
    ),
    "GapwatchRecordsLost": Case(
        {f'kafka_gaps_total{{{TOPIC},reason="retention"}}': between(10, 999, 2, 0)},
        (9, 11, 80),
        "ticket",
        "scores had 2 gaps in the last hour. Their records are in no statistic.",
        {"topic": "scores"},
    ),
    "GapwatchPredictionsStopped": Case(
        {f"last_event_timestamp_seconds{{{PREDICTIONS}}}": stuck(10, 50)},
        (28, 35, 60),
        "page",
        "no usable prediction has come for 25m 0s.",
    ),
    "GapwatchLabelsStopped": Case(
        {f"last_event_timestamp_seconds{{{LABELS}}}": stuck(10, 440)},
        (360, 430, 450),
        "ticket",
        "no usable label has come for 7h 0m 0s.",
    ),
    "GapwatchLabelsNotMatching": Case(
        {
            f"join_waiting{{{LABELS}}}": counting(100, 0, 60),
            f"labels_matched_total{{{MODEL}}}": counting(100, 60),
        },
        (25, 40, 140),
        "ticket",
        "100% of the last six hours' labels found no prediction with their id.",
    ),
    "GapwatchEventsRejected": Case(
        {f'rejected_events_total{{{PREDICTIONS},reason="not_json"}}': counting(50, 40, 100)},
        (55, 90, 130),
        "page",
        "50% of the last half hour's predictions were rejected.",
        {"stream": "predictions"},
    ),
    "GapwatchReferenceNotLearnt": Case(
        {f"reference_ready{{{MODEL}}}": between(0, 3 * DAY + 140, 0, 1)},
        (3 * DAY + 56, 3 * DAY + 120, 3 * DAY + 160),
        "ticket",
        "its reference is still incomplete after 3d 2h 0m 0s.",
    ),
    "GapwatchDiskBudgetReached": Case(
        {f'join_expired_total{{{LABELS},reason="disk_budget"}}': counting(1, 10, 90)},
        (9, 80, 160),
        "ticket",
        "about 60 waiting events were dropped in the last hour to keep within max_state_size.",
    ),
    "GapwatchReloadRefused": Case(
        {"config_reload_success{}": between(10, 30, 0, 1)},
        (14, 16, 40),
        "ticket",
        "the last reload was refused. The config before it still runs, and a restart may fail.",
    ),
    "GapwatchClockStepped": Case(
        {"clock_step_seconds{}": between(10, 30, -3600, 0)},
        (19, 21, 40),
        "ticket",
        "its machine's clock jumped by -1h 0m 0s. gapwatch keeps its own time for now.",
    ),
    "GapwatchDeadLettersDropped": Case(
        {'kafka_dead_letters_total{result="dropped"}': counting(1, 10, 90)},
        (9, 80, 160),
        "ticket",
        "its gapwatch failed to write about 60 dead letters in the last hour.",
    ),
}

CLUSTER_FAILURES = {
    "GapwatchShardMissing": Case(
        {STALE: between(10, 25, 2, 0)},
        (19, 21, 31),
        "page",
        "2 of its cluster's shards do not report, so its time stands still.",
    ),
    "GapwatchStillRetallying": Case(
        {
            f"cluster_retallying{{{MODEL}}}": between(10, 80, 1, 0),
            f"evaluation_success{{{MODEL}}}": between(10, 80, None, 1),
        },
        (69, 71, 90),
        "page",
        "its shards have been sending their ledgers for over an hour. Until that ends, nothing is judged.",
    ),
    "GapwatchWorkerSuperseded": Case(
        {SUPERSEDED: between(10, 50, 1, 0)},
        (39, 41, 60),
        "ticket",
        "3 of its cluster's workers have an older config, and take no shards.",
    ),
    "GapwatchClusterRecordsLost": Case(
        {OWN_GAPS: between(10, 999, 2, 0)},
        (9, 11, 80),
        "ticket",
        "gapwatch.risk.routed had 2 gaps in the last hour, so the counts are no longer exact.",
        {"topic": "gapwatch.risk.routed"},
    ),
}
