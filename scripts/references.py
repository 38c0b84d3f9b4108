"""The reference pages for the config and the metrics, from their declarations."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ByteSize, SecretStr
from pydantic.fields import FieldInfo

from monitor.catalogue import SLICE_LABELS, Metric
from monitor.config.base import parse_duration
from monitor.config.settings import Settings
from monitor.decode.events import REASONS
from monitor.export.metrics import all_metrics
from monitor.export.rules.findings import alert_name
from monitor.findings.kinds import KINDS
from monitor.ledger.intake import UNKNOWN_CLASS

_NOTICE = "<!-- Written by `make generate`, from the declarations in monitor/. -->"

_CONFIG = """\
# Config reference

The config is one YAML file; [config/](../config) has examples. A model needs only `groups`, and `topics`
for `run`. `gapwatch validate --config FILE` checks it, and an unknown key is an error.

- Relative paths start at the file's folder.
- A duration has a unit: `500ms`, `15s`, `10m`, `1h30m`, `7d`, `2w`, `1y`. So has a size: `500MB`, `20GB`.
- The environment overrides the file. Join the keys with `__`: `GAPWATCH_HTTP__PORT=9000`,
  `GAPWATCH_MODELS__CREDIT__THRESHOLD=0.6`. Write a list as JSON.
"""

_METRICS = """\
# Metric reference

`/metrics` serves what the last evaluation computed. A value that is undefined, such as a rate with no cases,
is left out and never shown as zero. Metrics named `gapwatch_kafka_*` exist only with a real broker.
Those named `gapwatch_cluster_*` exist only in a [cluster](cluster.md), where each worker serves the whole
cluster's figures for a model: never sum those over instances.
"""

_SLICES = """\
Each has the labels `model`, `version`, `window`, `attribute` and `group`, and those listed.
`version="all"` always exists. The whole population is `attribute="all",group="all"`, an intersection is
`attribute="sex,race",group="female,asian"`, and a missing attribute is the group `unknown`.
"""

_TYPE_NAMES = {
    str: "text",
    int: "whole number",
    float: "number",
    bool: "true or false",
    Path: "path",
    date: "date",
    ByteSize: "size",
    SecretStr: "secret",
}
_CLASS_REASON = {UNKNOWN_CLASS: "The prediction or label is none of the model's classes."}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def metric_reference() -> str:
    metrics = all_metrics().values()
    sliced = [each for each in metrics if each.labels[: len(SLICE_LABELS)] == SLICE_LABELS]
    of_models = [each for each in metrics if "model" in each.labels and each not in sliced]
    kinds = [
        (f"`{name}`", kind.meaning, f"[{alert_name(name)}](runbooks.md#{alert_name(name).lower()})")
        for name, kind in KINDS.items()
    ]
    parts = [
        _NOTICE,
        _METRICS,
        "## By window and group",
        _SLICES,
        _metric_table(sliced, SLICE_LABELS),
        "## By model",
        "Each has the label `model`, and those listed.",
        _metric_table(of_models, ["model"]),
        "## The process and its broker",
        _metric_table([each for each in metrics if "model" not in each.labels], []),
        "## Kinds of finding",
        _table(["`kind`", "Meaning", "Alert"], kinds),
        "## Reasons for rejecting an event",
        _table(
            ["`reason`", "Meaning"],
            [(f"`{name}`", text) for name, text in (REASONS | _CLASS_REASON).items()],
        ),
    ]
    return _page(parts)


def _metric_table(metrics: Iterable[Metric], implied: Sequence[str]) -> str:
    rows = [
        (
            f"`{metric.name}`",
            metric.type,
            ", ".join(f"`{label}`" for label in metric.labels if label not in implied),
            metric.help,
        )
        for metric in metrics
    ]
    return _table(["Metric", "Type", "Labels", "Meaning"], rows)


def config_reference() -> str:
    return _page([_NOTICE, _CONFIG, *_sections(Settings, "")])


def _sections(section: type[BaseModel], place: str) -> Iterator[str]:
    yield f"## `{place}`" if place else "## Top level"
    fields = section.model_fields
    rows = [
        (f"`{key}`", _type(field.annotation, field.metadata), _default(field), field.description or "")
        for key, field in fields.items()
    ]
    yield _table(["Key", "Value", "Default", "Meaning"], rows)
    for key, field in fields.items():
        for inner, step in _nested(field.annotation):
            yield from _sections(inner, f"{place}.{key}{step}".lstrip("."))


def _nested(kind: Any, step: str = "") -> Iterator[tuple[type[BaseModel], str]]:
    if _is_section(kind):
        yield kind, step
    for inner in get_args(kind):
        yield from _nested(inner, step + {dict: ".NAME", list: "[]"}.get(get_origin(kind), ""))


def _type(kind: Any, notes: Sequence[Any] = ()) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        own = [
            note for each in inner[1:] for note in (each.metadata if isinstance(each, FieldInfo) else [each])
        ]
        return _type(inner[0], [*notes, *own])
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type(each, notes) for each in inner if each is not NoneType))
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in inner)
    if origin is list:
        return f"list of {_type(inner[0])}"
    if origin is dict:
        keys = _type(inner[0]) if get_origin(inner[0]) is Literal else "name"
        return f"{keys}: {_type(inner[1])}"
    if _is_section(kind):
        return "section"
    if any(getattr(note, "func", None) is parse_duration for note in notes):
        return "duration"
    bounds = [
        f"{sign} {getattr(note, name):,}"
        for note in notes
        for name, sign in _BOUNDS.items()
        if hasattr(note, name)
    ]
    return _TYPE_NAMES.get(kind, "value") + (
        f" {' and '.join(bounds)}" if bounds and kind is not ByteSize else ""
    )


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if field.default_factory or value in (None, [], {}) or isinstance(value, BaseModel):
        return ""
    if isinstance(value, ByteSize):
        return f"`{value.human_readable(decimal=True).replace('.0', '')}`"
    return f"`{json.dumps(value, default=str).replace(chr(34), '')}`"


def _is_section(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |" for line in lines)


def _page(parts: Iterable[str]) -> str:
    return "\n\n".join(part.strip() for part in parts) + "\n"
