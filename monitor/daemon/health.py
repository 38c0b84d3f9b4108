"""The daemon's own metrics. Those named kafka_* exist only with a real broker."""

import resource
import sys
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from monitor.catalogue import Samples, declare, each
from monitor.config.settings import Settings
from monitor.daemon.intake import Intake
from monitor.export import policy
from monitor.kafka import DeadLetters, Status
from monitor.times import SECOND

BUILD = declare("build_info", "Always 1; names the release of gapwatch.", "release")
MODEL = declare("model_configured", "1 for each model in the config, whether or not it has events.", "model")
CATCHING_UP = declare(
    "catching_up",
    "1 while the model works through a backlog, so that its numbers describe the past.",
    "model",
)
DELAY = declare("delay_seconds", "How far the model's event time is behind the clock.", "model")
CLOCK_STEP = declare("clock_step_seconds", "A sudden change of the system clock that is not yet believed.")
EVALUATED = declare("last_evaluation_timestamp_seconds", "When the served metrics were computed.")
EVALUATION_TOOK = declare("evaluation_duration_seconds", "How long that took.")
EVALUATE_EVERY = declare("evaluation_interval_seconds", "The config's evaluate_every.")
STARTED = declare("start_timestamp_seconds", "When this process started.")
MEMORY = declare("peak_memory_bytes", "The most resident memory that this process has had.")
STATE_SIZE = declare("state_size_bytes", "The size of the state on disk.")
STATE_LIMIT = declare("state_limit_bytes", "The config's max_state_size.")
RELOADED = declare(
    "config_reload_success", "0 if the last reload was refused, and the config before it runs."
)

REACHABLE = declare("kafka_reachable", "1 while the brokers answer.")
TOPIC_EXISTS = declare("kafka_topic_exists", "1 if the brokers have the topic.", "topic")
LAG = declare("kafka_lag_records", "Offsets not yet counted; absent while unknown.", "topic", "partition")
UNANSWERED = declare("kafka_unanswered_partitions", "Partitions whose leader does not answer.", "topic")
AWAITING_REGISTRY = declare(
    "kafka_awaiting_registry", "1 while reading waits for the Schema Registry.", "model"
)
DEAD_LETTERS = declare(
    "kafka_dead_letters_total",
    "Rejected records, by whether their copy was written.",
    "result",
    type="counter",
)

_RELEASE = version("gapwatch")


def _peak_memory() -> int:
    if sys.platform == "linux":  # where getrusage starts from the peak of the process that launched us
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def of_process(settings: Settings, *, started: int, state_size: int, reloaded: bool) -> Iterator[Samples]:
    yield Samples(BUILD, 1, {"release": _RELEASE})
    yield Samples(MODEL, [1] * len(settings.models), rows=each("model", list(settings.models)))
    yield from policy.samples(settings.models)
    yield Samples(STARTED, started / SECOND)
    yield Samples(MEMORY, _peak_memory())
    yield Samples(STATE_SIZE, state_size)
    yield Samples(STATE_LIMIT, int(settings.max_state_size))
    yield Samples(RELOADED, reloaded)
    yield Samples(EVALUATE_EVERY, settings.evaluate_every / SECOND)


def of_evaluation(finished: int, seconds: float) -> Iterator[Samples]:
    yield Samples(EVALUATED, finished / SECOND)
    yield Samples(EVALUATION_TOOK, seconds)


def of_time(
    models: Iterable[str], backlogs: Container[str], delays: Mapping[str, float], step: int
) -> Iterator[Samples]:
    yield Samples(CLOCK_STEP, step / SECOND)
    for model in models:
        yield Samples(CATCHING_UP, model in backlogs, {"model": model})
        if model in delays:
            yield Samples(DELAY, delays[model] / SECOND, {"model": model})


def of_kafka(
    settings: Settings, status: Status, intakes: Sequence[Intake], dead_letters: DeadLetters | None
) -> Iterator[Samples]:
    yield Samples(REACHABLE, status.reachable)
    unanswered = Counter(at.topic for at, partition in status.partitions.items() if partition.lag is None)
    for topic in sorted(settings.topics):
        if status.reachable:
            yield Samples(TOPIC_EXISTS, topic not in status.missing_topics, {"topic": topic})
        yield Samples(UNANSWERED, unanswered[topic], {"topic": topic})
    waiting = {name for intake in intakes for lane in intake.lanes if lane.retry_at for name in lane.models}
    for model in settings.models:
        yield Samples(AWAITING_REGISTRY, model in waiting, {"model": model})
    for intake in intakes:
        for (topic, number), lag in intake.lags.items():
            yield Samples(LAG, lag, {"topic": topic, "partition": str(number)})
    if dead_letters:
        results = each("result", ["written", "dropped"])
        yield Samples(DEAD_LETTERS, [dead_letters.written, dead_letters.dropped], rows=results)
