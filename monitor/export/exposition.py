"""Samples as the text that Prometheus scrapes."""

from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from monitor.catalogue import Metric, Samples

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render(samples: Iterable[Samples]) -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Tables(samples))
    return generate_latest(registry)


class _Tables(Collector):
    def __init__(self, samples: Iterable[Samples]) -> None:
        self._tables: dict[Metric, list[Samples]] = {}
        for table in samples:
            self._tables.setdefault(table.metric, []).append(table)

    def collect(self) -> Iterator[Family]:
        # One family at a time, so that only one metric's samples are in memory as objects.
        for metric, tables in sorted(self._tables.items(), key=lambda item: item[0].name):
            name = metric.name.removesuffix("_total") if metric.type == "counter" else metric.name
            family = Family(name, metric.help, metric.type)
            for table in tables:
                for labels, value in table:
                    for suffix, own in _series(metric, _encodable(labels)):
                        family.add_sample(metric.name + suffix, own, value)
            if family.samples:
                yield family


def _series(metric: Metric, labels: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    """The name suffix and labels of each series that shows one value."""
    if metric.type != "histogram":
        return [("", labels)]
    if "le" not in labels:
        return [("_sum", labels)]
    if labels["le"] != "+Inf":
        return [("_bucket", labels)]
    return [("_bucket", labels), ("_count", {key: text for key, text in labels.items() if key != "le"})]


def _encodable(labels: dict[str, str]) -> dict[str, str]:
    """One lone surrogate in a label would fail the whole scrape."""
    if "".join(labels.values()).isascii():
        return labels
    return {key: text.encode(errors="backslashreplace").decode() for key, text in labels.items()}
