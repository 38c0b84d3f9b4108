"""Writes a commented config from a sample."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import yaml
from pydantic import ValidationError

from monitor.config.load import explain
from monitor.config.model import RESERVED_COLUMNS, ModelConfig
from monitor.decode.timestamps import as_times
from monitor.errors import UserError
from monitor.files.dates import plain_dates
from monitor.onboarding.columns import MOST_CODES, Column
from monitor.onboarding.roles import ROLES, Classes, Cut, Sample, classes_of, cut_between
from monitor.onboarding.tasks import settle_task
from monitor.onboarding.usecases import GENERAL, UseCase
from monitor.times import DAY
from monitor.words import printable, word

# With fewer, the reference's own sampling error hides all but gross drift.
LEAST_REFERENCE_ROWS = 1000
# Below this many predictions a day, an hour holds too few to show anything.
QUIET_PER_DAY = 5000
AGE_EDGES = ["25", "60"]
_PROTECTED = {"sex", "gender", "race", "ethnicity", "age", "religion", "disability", "nationality"}
_COMMENT_COLUMN = 44


@dataclass
class Wishes:
    """What the user said. The rest is worked out."""

    model: str
    groups: dict[str, dict[str, str | list[str]]]
    columns: Mapping[str, str] = field(default_factory=dict)  # by role
    positive: str | None = None
    positive_prediction: str | None = None
    threshold: float | None = None
    high_score: str | None = None
    favourable: str | None = None
    use_case: UseCase = GENERAL
    topics: Mapping[str, str] = field(default_factory=dict)
    bootstrap_servers: str | None = None
    reference: str | None = None  # the sample's path as the config should spell it, if it may serve
    task: str | None = None


class Draft:
    """`text` is the config, and `doubts` are what its reader should check."""

    def __init__(self, wishes: Wishes, sample: Sample, labels: Sample | None = None) -> None:
        self._wishes, self._sample, self._labels = wishes, sample, labels
        self.doubts: list[str] = []
        self._assign_roles()
        self._groups = {name: self._column(name) for name in wishes.groups}
        self._label = (labels or sample).roles.get("label")
        sections = (self._topics, self._fields, self._classes, self._attributes, self._features, self._policy)
        model = [line for section in sections for line in section()]
        self.config = _checked(model)
        broker = _scalar(wishes.bootstrap_servers or "localhost:9092")
        lines = [
            f"# Written by `gapwatch init` from {sample.rows:,} rows. Check it with `gapwatch validate`.",
            f"kafka: {{bootstrap_servers: {broker}}}",
            "models:",
            f"  {_scalar(wishes.model)}:",
            *(f"    {line}" for line in model),
        ]
        self.text = "\n".join(lines) + "\n"

    def _assign_roles(self) -> None:
        sample, labels, named = self._sample, self._labels, self._wishes.columns
        for name in named.values():
            self._column(name)
        groups = list(self._wishes.groups)
        sample.assign(named, list(ROLES), groups)
        if labels:
            ours = {role: sample.roles[role].name for role in ("id", "timestamp") if role in sample.roles}
            labels.assign(ours | dict(named), ["id", "timestamp", "label"], groups)
            rest = [it for it in labels.columns.values() if all(it is not x for x in labels.roles.values())]
            if "label" not in labels.roles and (len(rest) != 1 or "label" in named):
                raise UserError(f"{labels.source}: which column is the outcome? Say it with --label")
            labels.roles["label"] = labels.roles.get("label") or rest[0]
        for role in named.keys() & {"score", "prediction"} - sample.roles.keys():
            raise sample.lacks(named[role])
        wishes = self._wishes
        binary = wishes.positive or wishes.positive_prediction or wishes.threshold is not None
        if binary and wishes.task not in (None, "binary"):
            raise UserError("--positive, --positive-prediction and --threshold are for a binary model")
        self._task = settle_task(sample, labels or sample, "binary" if binary else wishes.task)
        if not sample.roles.keys() & {"score", "prediction"}:
            raise UserError(f"{sample.source}: what did the model say? Give --score COL or --prediction COL")
        if (score := sample.roles.get("score")) and score.numbers is None:
            raise UserError(f"{sample.source}: `{score.name}` holds no numbers; is it the --prediction?")

    def _column(self, name: str) -> Column:
        if column := self._sample.find(name) or (self._labels and self._labels.find(name)):
            return column
        raise self._sample.lacks(name)

    def _topics(self) -> Iterator[str]:
        if self._wishes.topics:
            yield f"topics: {_scalar(self._wishes.topics)}"
        else:
            topics = {stream: f"{self._wishes.model}.{stream}" for stream in ("predictions", "labels")}
            yield _line(f"# topics: {_scalar(topics)}", "`run` needs them; `replay` does not")

    def _fields(self) -> Iterator[str]:
        missing = {
            "id": "the record's key is used",
            "timestamp": "the record's time, or the row's place, is used",
            "label": "labels are expected under this name",
        }
        yield "fields:"
        for role in ROLES:
            ours = self._sample.roles.get(role)
            theirs = self._labels.roles.get(role) if self._labels else None
            if ours and theirs and ours.name != theirs.name and role != "label":
                yield f"  {role}: {_scalar({'predictions': ours.name, 'labels': theirs.name})}"
            elif column := theirs or ours:
                yield f"  {role}: {_scalar(column.name)}"
            elif self._sample.find(role):
                yield _line(f"  {role}: no_{role}", f"there is none: the column `{role}` is something else")
            elif role in missing:
                yield _line(f"  # {role}: {role}", f"not in the sample; {missing[role]}")
        if "id" not in self._sample.roles and not self._wishes.topics:
            self.doubts.append("No column was taken for the id, which `replay` needs. Name one with --id.")
        if not self._label:
            pairs = [it.name for it in self._others() if it.distinct == 2]
            hint = f" If it is among {', '.join(pairs)}, give --label: it must not be a feature." * bool(
                pairs
            )
            self.doubts.append(f"No column was taken for the true outcome.{hint}")

    def _classes(self) -> Iterator[str]:
        name, classes = self._task
        if name == "binary":
            yield from self._two_classes()
            return
        yield f"task: {name}"
        if classes:
            yield _line(f"classes: {_scalar(classes)}", "add any that the sample lacks; others are rejected")
        if not self._wishes.task:
            self.doubts.append(f"It was taken for a {name} model. If it is not, say so with --task.")

    def _two_classes(self) -> Iterator[str]:
        wishes, roles = self._wishes, self._sample.roles
        label = Classes(wishes.positive or "1", None)
        if self._label:
            label = classes_of(self._label, wishes.positive, "--positive")
        decision = Classes(wishes.positive_prediction or label.positive, None)
        if "prediction" in roles:
            decision = self._decisions(roles["prediction"])
            label = label if self._label or wishes.positive else decision
        yield f"positive: {_per_role(decision.positive, label.positive)}"
        if decision.negative or label.negative:
            negatives = (it.negative or label.negative or decision.negative for it in (decision, label))
            yield f"negative: {_per_role(*map(str, negatives))}"
        favourable = wishes.favourable or wishes.use_case.favourable
        yield _line(f"favourable: {favourable}", "the decision that people want: positive or negative")
        if score := roles.get("score"):
            decided = roles.get("prediction")
            yield from self._cut(score, cut_between(score, decided, decision.positive) if decided else None)

    def _decisions(self, column: Column) -> Classes:
        wishes, option = self._wishes, "--positive-prediction"
        try:
            return classes_of(column, wishes.positive_prediction or wishes.positive, option)
        except UserError:
            # Labels may be words while decisions are 1 and 0.
            return classes_of(column, wishes.positive_prediction, option)

    def _cut(self, score: Column, seen: Cut | None) -> Iterator[str]:
        if self._wishes.threshold is not None:
            yield f"threshold: {word(self._wishes.threshold)}"
        elif seen and seen.threshold is not None:
            yield _line(f"threshold: {word(seen.threshold)}", "it gives the sample's decisions")
        elif score.within(0, 1):
            yield _line("threshold: 0.5", "for events that have a score and no decision")
        elif not seen:
            raise UserError(
                f"`{score.name}` is not between 0 and 1. Give --threshold, to make decisions of it, or "
                "--task regression"
            )
        if (
            self._wishes.high_score or ("negative" if seen and not seen.high_is_positive else "")
        ) == "negative":
            yield _line("high_score: negative", "low scores get the positive decision")

    def _attributes(self) -> Iterator[str]:
        yield _line("groups:", "each is compared with the largest, unless you set `baseline`")
        for given, column in self._groups.items():
            options = dict(self._wishes.groups[given])
            name = re.sub(r"^all$", "all_", column.name.replace(",", " "))
            if name != column.name:
                options["field"] = column.name
            if column.numbers is not None and column.distinct > MOST_CODES and "edges" not in options:
                thirds = np.quantile(column.numbers.to_numpy(), [1 / 3, 2 / 3])
                edges = list(dict.fromkeys(word(float(f"{edge:.2g}")) for edge in thirds))
                options["edges"] = AGE_EDGES if "age" in column.tokens else edges
            shares = [f"{value} ({rows / len(column.words):.0%})" for value, rows in column.counts.items()]
            note = ", ".join(shares[:4]) + f" and {len(shares) - 4} more" * (len(shares) > 4)
            if "edges" in options:
                note = "cut into bands; choose the edges that matter to you"
            elif column.distinct > MOST_CODES or not shares:
                note = f"{column.distinct:,} values"
                self.doubts.append(f"`{column.name}` has {note}. Is it a protected attribute?")
            yield _line(f"  {_scalar(name)}: {_scalar(options)}", note)

    def _others(self) -> list[Column]:
        taken = {column.name for column in (*self._sample.roles.values(), *self._groups.values())}
        taken |= {self._label.name} if self._label else set()
        return [column for name, column in self._sample.columns.items() if name not in taken]

    def _features(self) -> Iterator[str]:
        verdicts = [(column, column.as_feature()) for column in self._others()]
        if any(verdict.type for _, verdict in verdicts):
            yield _line("features:", "watched for drift; delete those that are no input of the model")
        for column, (kind, why) in verdicts:
            if kind:
                reserved = column.name in RESERVED_COLUMNS
                options = {"type": kind} | ({"field": column.name} if reserved else {})
                hint = "a protected attribute? Add it to `groups`" * bool(_PROTECTED & set(column.tokens))
                entry = f"  {_scalar(column.name + '_input' * reserved)}: {_scalar(options)}"
                yield _line(entry, "; ".join(filter(None, [why, hint])))
        for column, (kind, why) in verdicts:
            if not kind:
                yield printable(f"  # {column.name} is left out: {why}")

    def _policy(self) -> Iterator[str]:
        sample, use_case = self._sample, self._wishes.use_case
        complete = all(sample.find(column.name) for column in self._groups.values())
        if self._wishes.reference and complete and sample.rows >= LEAST_REFERENCE_ROWS:
            yield "# Drift is measured against the sample. Without this, the stream's first week serves."
            yield f"reference: {_scalar({'path': self._wishes.reference})}"
        else:
            yield "# Drift is measured against the first week. Better, validation data: {path: FILE}."
            yield "reference: {first: 10000, span: 7d}"
        if (per_day := self._per_day()) < QUIET_PER_DAY:
            yield _line("windows: [1d, 30d, 365d]", f"the sample has about {per_day:,.0f} predictions a day")
        else:
            yield "windows: [1h, 1d, 7d]"
        yield _line("labels: {horizon: 1100d}", "how long a prediction waits for its label; it costs disk")
        yield "fairness:"
        yield from (f"  # {line}" for line in textwrap.wrap(use_case.why, 100))
        yield f"  criteria: {_scalar(use_case.criteria)}"
        if self._task.name == "regression":
            yield _line("  # amount: 100", "the largest difference that is no gap; default: 0.1 sd")
        else:
            yield _line("  tolerance: 0.05", "the largest difference in a rate that is no gap")

    def _per_day(self) -> float:
        """Infinite where the sample does not tell."""
        column = self._sample.roles.get("timestamp")
        times = as_times(plain_dates(column.raw)).values.drop_nulls().to_numpy() if column else np.zeros(0)
        days = np.ptp(times) / DAY if len(times) else 0
        # A small sample may have been drawn from far more.
        return self._sample.rows / days if days >= 1 and len(times) >= LEAST_REFERENCE_ROWS else np.inf


def _checked(model: list[str]) -> ModelConfig:
    try:
        return ModelConfig.model_validate(yaml.load("\n".join(model), yaml.BaseLoader))
    except ValidationError as error:
        raise UserError(explain(error, ModelConfig)) from None


def _line(entry: str, comment: str) -> str:
    return f"{entry:{_COMMENT_COLUMN - 6}}  # {printable(comment)}" if comment else entry


def _per_role(prediction: str, label: str) -> str:
    return _scalar(label if prediction == label else {"prediction": prediction, "label": label})


def _scalar(value: object) -> str:
    """YAML on one line, in which users' text stays text.

    >>> _scalar({"a b": ["null", "x.y", "1"]})
    '{"a b": ["null", x.y, 1]}'
    """
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(key)}: {_scalar(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    text = str(value)
    if re.fullmatch(r"[\w/][\w./-]*", text) and text.lower() != "null":
        return text
    return printable(json.dumps(text, ensure_ascii=False))
