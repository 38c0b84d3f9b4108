"""Reasons not to take a page at face value. While there is one, it never says that all is well."""

from collections.abc import Iterable, Iterator

from monitor.pages.cluster import Cluster
from monitor.pages.figures import Figures

# A metric, the value that means trouble (None: any but 0), and what to say of it.
Check = tuple[str, int | None, str]

NO_BROKERS: Check = ("kafka_reachable", 0, "The Kafka brokers do not answer, so no new events are read.")
WORKER_CUT_OFF: Check = ("kafka_reachable", 0, "This worker has no answer from the Kafka brokers.")
BACKLOG: Check = ("catching_up", 1, "{model} is working through a backlog, so its numbers describe the past.")
OF_MONITOR: list[Check] = [
    ("kafka_topic_exists", 0, "The topic {topic} does not exist."),
    ("kafka_unanswered_partitions", None, "Not every partition of {topic} answers, so time stands still."),
    ("config_reload_success", 0, "The last config was refused, and the one before it runs. See the log."),
    ("clock_step_seconds", None, "The system clock has jumped, and is not believed yet."),
    ("cluster_worker_superseded", 1, "The cluster has a newer config, so this worker takes no shards."),
]
OF_MODEL: list[Check] = [
    ("evaluation_success", 0, "The evaluation of {model} failed, so it has no statistics. See the log."),
    ("kafka_awaiting_registry", 1, "The Schema Registry does not answer, so {model} reads no events."),
    ("cluster_stalled_shards", None, "Not every shard can read the events of {model}, so time stands still."),
    (
        "cluster_retallying",
        1,
        "{model} has no statistics until the shards have sent what their ledgers hold.",
    ),
]


def is_bad(value: float, bad: int | None) -> bool:
    return abs(value) > 0 if bad is None else value == bad


def of_monitor(figures: Figures, cluster: Cluster | None) -> list[str]:
    if not cluster:
        return [*_trouble(figures, [NO_BROKERS, *OF_MONITOR])]
    return [*cluster.trouble(), *_trouble(figures, [WORKER_CUT_OFF, *OF_MONITOR])]


def of_model(figures: Figures, cluster: Cluster | None, model: str) -> list[str]:
    """A worker is also `catching_up` for as long as it lacks the model's present state."""
    if cluster and cluster.is_silent:
        return [*_trouble(figures, OF_MODEL, model=model)]
    if cluster and not figures.series("cluster_retallying", model=model):
        return [f"This worker has no copy of the cluster's numbers for {model} yet."]
    return [*_trouble(figures, [*OF_MODEL, BACKLOG], model=model)]


def _trouble(figures: Figures, checks: Iterable[Check], **labels: str) -> Iterator[str]:
    for metric, bad, sentence in checks:
        for own, value in figures.series(metric, **labels):
            if is_bad(value, bad):
                yield sentence.format_map(own)
