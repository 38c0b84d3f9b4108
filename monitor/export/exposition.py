"""Samples as the text that Prometheus scrapes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from prometheus_client.utils import floatToGoString

from monitor.catalogue import Metric, Samples

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render(samples: Iterable[Samples]) -> bytes:
    """prometheus_client's text, which it would take five times as long to write: it escapes each series."""
    tables: dict[Metric, list[Samples]] = {}
    for table in samples:
        tables.setdefault(table.metric, []).append(table)
    families = []
    for metric in sorted(tables, key=lambda metric: metric.name):
        if lines := "".join(line for table in tables[metric] for line in _lines(table)):
            head = f"# HELP {metric.name} {_escaped(metric.help)}\n# TYPE {metric.name} {metric.type}\n"
            families.append((head + lines).encode())
    return b"".join(families)


def _lines(table: Samples) -> Iterator[str]:
    rows, columns = ([_pairs(labels) for labels in side] for side in (table.rows, table.columns))
    for pairs, value in replace(table, labels=_pairs(table.labels), rows=rows, columns=columns):
        for suffix, own in _series(table.metric, pairs):
            labels = "{" + ",".join(sorted(own.values())) + "}" if own else ""
            yield f"{table.metric.name}{suffix}{labels} {floatToGoString(value)}\n"  # type: ignore[no-untyped-call]


def _series(metric: Metric, pairs: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    """The name suffix and labels of each series that shows one value."""
    if metric.type != "histogram":
        return [("", pairs)]
    if "le" not in pairs:
        return [("_sum", pairs)]
    if pairs["le"] != 'le="+Inf"':
        return [("_bucket", pairs)]
    return [("_bucket", pairs), ("_count", {key: pair for key, pair in pairs.items() if key != "le"})]


def _pairs(labels: Mapping[str, str]) -> dict[str, str]:
    """Each label as it is written."""
    return {key: key + '="' + _escaped(text).replace('"', r"\"") + '"' for key, text in labels.items()}


def _escaped(text: str) -> str:
    # One lone surrogate in a label would fail the whole scrape.
    return text.encode(errors="backslashreplace").decode().replace("\\", r"\\").replace("\n", r"\n")
