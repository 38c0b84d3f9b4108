"""`audit`: compare groups in one table of labelled predictions. The command of that name calls it too."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import ValidationError

from monitor.catalogue import Samples
from monitor.config.model import ModelConfig
from monitor.decode.events import REASONS, Events
from monitor.decode.layout import fields_of, layout
from monitor.decode.table import decode_table, find_column
from monitor.decode.values import text_of
from monitor.engine import offline
from monitor.engine.model import Model
from monitor.errors import UserError
from monitor.export import exposition
from monitor.files.numbers import holds_numbers
from monitor.files.read import read_events, read_table
from monitor.pages import report
from monitor.pages.capture import view_of
from monitor.pages.figures import Figures
from monitor.pages.findings import Told, open_now
from monitor.pages.report import NO_COLUMN
from monitor.pages.view import View
from monitor.words import folded, word

Side = Literal["positive", "negative"]


@dataclass
class Audit:
    """What an audit found. The tables are polars frames, with a row for every group and intersection."""

    warnings: list[str]
    title: str = field(repr=False)
    model: Model = field(repr=False)
    samples: list[Samples] = field(repr=False)

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def findings(self) -> list[Told]:
        return [each for each in self.view.findings if each.is_alarm]

    @property
    def unjudged(self) -> list[Told]:
        """The groups and criteria with too little data for a verdict."""
        return [each for each in self.view.findings if not each.is_alarm]

    @property
    def counts(self) -> pl.DataFrame:
        view = self.view
        outcomes = {it: view.values("confusion", outcome=it) for it in view.choices("confusion", "outcome")}
        return self._frame({"rows": view.sizes, **outcomes}).cast({pl.Float64: pl.Int64})

    @property
    def rates(self) -> pl.DataFrame:
        """Each rate, and its gap to the baseline group, with 95% intervals. Null is undefined."""
        metrics = {"value": "rate", "lower": "rate_lower", "upper": "rate_upper"}
        metrics |= {name: name for name in ("gap", "gap_lower", "gap_upper")}
        return pl.concat(
            self._frame(
                {"rate": rate} | {name: self.view.values(it, rate=rate) for name, it in metrics.items()}
            )
            for rate in self.view.choices("rate", "rate")
        )

    def metrics(self) -> str:
        """Every statistic, in Prometheus's text format."""
        return exposition.render(self.samples).decode()

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One self-contained HTML file."""
        Path(path).write_bytes(report.of_audit(self.view, self.title, self.warnings).html())

    @cached_property
    def view(self) -> View:
        model = self.model
        window = model.window("all", model.windows()["all"])
        return view_of(model, window, Figures(self.samples), open_now(model.name, model.book.state), 0)

    def __repr__(self) -> str:
        lines = [each.message for each in (*self.findings, *self.unjudged)] + self.warnings
        head = f"Audit of {self.view.sizes[0]:,.0f} rows: {'passed' if self.passed else 'failed'}"
        return "\n- ".join([head, *lines])

    def _frame(self, columns: Mapping[str, Any]) -> pl.DataFrame:
        return pl.DataFrame(pl.DataFrame(self.view.slices.labels).to_dict() | dict(columns)).fill_nan(None)


def audit(
    table: Any,
    *,
    label: str,
    groups: str | Sequence[str],
    score: str | None = None,
    prediction: str | None = None,
    threshold: float | None = None,
    positive: object = 1,
    positive_prediction: object = None,
    favourable: Side = "positive",
    high_score: Side = "positive",
    baseline: Mapping[str, object] | None = None,
    edges: Mapping[str, Sequence[float]] | None = None,
    criteria: str | Sequence[str] | None = None,
    tolerance: float | None = None,
    ratio: float | None = None,
    features: str | Sequence[str] = (),
    weight: str | None = None,
    decision: str | None = None,
    task: Literal["binary", "multiclass", "regression"] = "binary",
    classes: Sequence[object] = (),
) -> Audit:
    """Compare groups in a pandas, polars or Arrow table, or in a CSV, JSON Lines or Parquet file.

    label                the column of true outcomes
    groups               the columns of protected attributes
    score, prediction    the columns of the model's score and of its decision; give one or both
    threshold            scores from it up are positive; by default 0.5, for scores in [0, 1]
    positive             the positive class; `positive_prediction` where decisions spell it differently
    favourable           the decision that people want
    high_score           the class that a high score points to
    baseline             by attribute, the group that the others are compared with; by default the largest
    edges                by attribute, where to cut a number into bands
    criteria             which gaps are findings; by default equalized_odds
    tolerance, ratio     how large a gap must be; by default 0.05 and 0.8
    features             the columns of the model's inputs, to be checked for proxies
    weight               the column that says how many cases a label stands for
    decision             the column of final decisions after human review
    task                 what is predicted; for `multiclass`, `classes` lists every class

    Raises `UserError` for a wrong argument or an unusable table.

    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1], "p": [0.9, 0.8, 0.7, 0.2], "sex": list("ffmm")})
    >>> audit(rows, label="y", score="p", groups="sex").counts.select("group", "tp", "fn").rows()
    [('all', 3, 1), ('f', 2, 0), ('m', 1, 1)]
    """
    if not score and not prediction:
        raise UserError("say what the model said: give `score=` or `prediction=`")
    if not score and task == "binary" and "calibration" in _listed(criteria or ()):
        raise UserError("calibration is a property of scores: give `score=`")
    attributes: dict[str, dict[str, Any]] = {name: {} for name in _listed(groups)}
    for option, given in (("baseline", baseline), ("edges", edges)):
        for name, value in (given or {}).items():
            if name not in attributes:
                raise UserError(f"`{option}=`: `{name}` is not among the groups, {', '.join(attributes)}")
            attributes[name][option] = word(value) if option == "baseline" else value
    on_disk = isinstance(table, str | os.PathLike)
    fairness: dict[str, Any] = {"criteria": criteria and _listed(criteria), "ratio": ratio}
    fairness["amount" if task == "regression" else "tolerance"] = tolerance
    columns = {"score": score, "prediction": prediction, "version": None, "timestamp": None}
    config = _config(
        fields={role: column or NO_COLUMN for role, column in columns.items()}
        | {"label": label, "weight": weight, "decision": decision},
        positive={
            "label": word(positive),
            "prediction": word(positive if positive_prediction is None else positive_prediction),
        },
        task=task,
        classes=[word(name) for name in classes],
        favourable=favourable,
        high_score=high_score,
        threshold=threshold,
        groups=attributes,
        fairness={key: value for key, value in fairness.items() if value is not None},
        features=_typed(table, _listed(features)),
    )
    where = f"{table}: " if on_disk else ""
    events = _from_file(table, config) if on_disk else _from_table(table, config)
    for column in layout(config, "predictions"):
        if column.name not in (*events.frame.columns, "id") and column.field != NO_COLUMN:
            raise UserError(f"{where}there is no column `{column.field}`")
    if events.frame.is_empty():
        raise UserError(" ".join([f"{where}there are no usable rows.", *losses(events)]))
    if events.frame["label"].null_count() == events.frame.height:
        raise UserError(f"{where}no row has a `{label}`")
    model = offline.audit(config, events)
    result = Audit(list(losses(events)), Path(table).name if on_disk else "Audit", model, model.evaluate())
    _check_names(result.view, where)
    remedy = "`classes=`" if classes else "`positive=` and `positive_prediction=`"
    result.warnings += unknown_classes(result.view, remedy)
    for name, members in result.view.slices.partitions.items():
        if len(members) == 1 and name in attributes:
            result.warnings.append(f"Every row has the same `{name}`, so it has no groups to compare.")
    if not result.view.labelled[0]:
        raise UserError(" ".join([f"{where}no row has a usable prediction and label.", *result.warnings]))
    return result


def losses(events: Events) -> Iterator[str]:
    for reason, count in events.rejected.most_common():
        yield f"Set {count:,} of {events.read:,} rows aside. {REASONS.get(reason, reason)}"
    for column, count in events.bad_values.most_common():
        yield f"{count:,} values of {column.split(':')[-1]} are unusable, and count as missing."
    for name in events.absent:
        yield f"There is no column `{name}`, so that feature counts as missing."


def unknown_classes(view: View, remedy: str) -> Iterator[str]:
    for stream in ("predictions", "labels"):
        if (count := view.total("rejected_events_total", stream=stream, reason="unknown_class")) > 0:
            yield f"Set {count:,.0f} {stream} aside, as their class is not known. Check {remedy}."


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _config(**settings: Any) -> ModelConfig:
    try:
        return ModelConfig.model_validate(settings)
    except ValidationError as error:
        from monitor.config.load import explain  # slow to load, and needed only for mistakes

        raise UserError(explain(error, ModelConfig)) from None


def _typed(table: Any, features: list[str]) -> dict[str, dict[str, str]]:
    if not features:
        return {}
    columns = (read_table if isinstance(table, str | os.PathLike) else _columns)(table, features)
    numeric = {
        it.name for it in columns if it.dtype.is_numeric() or (it.dtype == pl.String and holds_numbers(it))
    }
    return {name: {"type": "numeric" if name in numeric else "categorical"} for name in features}


def _from_file(path: str | os.PathLike[str], config: ModelConfig) -> Events:
    try:
        return read_events(Path(path), config, "predictions", need_ids=False, need_labels=True)
    except UserError as error:
        raise UserError(re.sub(rf" or `{NO_COLUMN}`|`{NO_COLUMN}` or ", "", str(error))) from None


def _from_table(table: Any, config: ModelConfig) -> Events:
    wanted = [it for it in layout(config, "predictions") if it.name != "id" and it.field != NO_COLUMN]
    events = decode_table(_columns(table, fields_of(wanted)), config, "predictions", need_ids=False)
    if events.rejected["needs_threshold"] > events.frame.height:
        raise UserError("the scores are not between 0 and 1, so they need a `threshold` to become decisions")
    return events


def _columns(table: Any, fields: list[str]) -> pl.DataFrame:
    """Only these are converted: the others may hold anything."""
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        names = [str(name) for name in table.columns]
        frame = pl.DataFrame(
            {it: _from_pandas(table.iloc[:, names.index(it)]) for it in fields if it in names}
        )
    elif isinstance(table, pl.LazyFrame | pl.DataFrame) or hasattr(table, "__arrow_c_stream__"):
        frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
        names = frame.columns
    else:
        raise UserError(f"give a pandas, polars or Arrow table, or a path; not a {type(table).__name__}")
    found = {}
    for name in fields:
        if names.count(name) > 1:
            raise UserError(f"there are several columns named `{name}`")
        if (column := find_column(frame, name)) is None:
            from monitor.config.load import suggestion

            raise UserError(f"there is no column `{name}`; {suggestion(name, names)}")
        found[name] = column
    return pl.DataFrame(found)


def _from_pandas(column: Any) -> pl.Series:
    """Needs no Arrow, and takes what Arrow refuses: mixed objects, intervals and broken text."""
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan))
    if column.dtype.kind in "iu" and not column.hasnans:
        return pl.Series(column.to_numpy())
    values = column.to_numpy(object, na_value=None)
    return pl.Series([text_of(value) for value in values], dtype=pl.String)


def _check_names(view: View, where: str) -> None:
    """A class or group that the table does not have is a typing error, and would give an empty answer."""
    fields = view.config.fields
    for stream, outcomes, column, option in (
        ("predictions", ("tp", "fp"), fields.prediction, "positive_prediction"),
        ("labels", ("tp", "fn"), fields.label, "positive"),
    ):
        unknown = view.total("rejected_events_total", stream=stream, reason="unknown_class") > 0
        if (
            view.config.task == "binary"
            and unknown
            and not any(view.values("confusion", outcome=it)[0] for it in outcomes)
        ):
            raise UserError(f"{where}no `{column}` is the positive class; name that with `{option}=`")
    labels = zip(view.slices.labels, view.sizes, strict=True)
    present = {(own["attribute"], folded(own["group"])) for own, size in labels if size}
    for name, group in view.config.groups.items():
        if group.baseline is not None and (name, folded(group.baseline)) not in present:
            raise UserError(f"`baseline=`: no row's `{name}` is `{group.baseline}`")
