"""The parts of each model's config that alert rules and dashboards need."""

from collections.abc import Iterator, Mapping
from math import nan
from typing import get_args

from monitor.catalogue import Samples, declare, each
from monitor.config.model import ModelConfig
from monitor.config.policy import RoutingLabel
from monitor.times import SECOND

ROUTING_LABELS: tuple[str, ...] = get_args(RoutingLabel)
# Without it, a scrape target's own `team` or `service` would displace the model's.
ROUTING_PREFIX = "routing_"

ROUTING = declare(
    "routing_info",
    "Always 1; has those of the model's findings.routing labels that are set.",
    "model",
    *(ROUTING_PREFIX + name for name in ROUTING_LABELS),
)
TOLERANCE = declare(
    "tolerance",
    "The config's drift.tolerance, and fairness.tolerance or, for regression, fairness.amount.",
    "model",
    "section",
)
REFERENCE_SPAN = declare("reference_span_seconds", "The config's reference.span.", "model")
TOPIC = declare("kafka_topic_info", "1 for each topic that the model reads.", "model", "topic", "stream")


def samples(models: Mapping[str, ModelConfig]) -> Iterator[Samples]:
    for name, config in models.items():
        labels = {"model": name}
        routing = {ROUTING_PREFIX + key: value for key, value in config.findings.routing.items()}
        yield Samples(ROUTING, 1, labels | routing)
        gap = (config.fairness.amount or nan) if config.task == "regression" else config.fairness.tolerance
        tolerances = [gap, config.drift.tolerance]
        yield Samples(TOLERANCE, tolerances, labels, each("section", ["fairness", "drift"]))
        yield Samples(REFERENCE_SPAN, config.reference.span / SECOND, labels)


def topics(models: Mapping[str, ModelConfig]) -> Iterator[Samples]:
    for name, config in models.items():
        for topic, stream in config.topics.streams().items() if config.topics else ():
            yield Samples(TOPIC, 1, {"model": name, "topic": topic, "stream": stream})
