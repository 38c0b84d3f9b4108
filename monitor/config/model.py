"""One monitored model."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from monitor.config.base import Duration, Section, Word, parse_duration, written
from monitor.config.events import ClassSpellings, Feature, Fields, Group, PerRole, Topics
from monitor.config.format import Format
from monitor.config.policy import Drift, Fairness, Findings, Labels, Limits, ReferenceConfig
from monitor.times import MINUTE
from monitor.words import band_names, folded

MAX_ATTRIBUTES = 8
MAX_CLASSES = 20
DEFAULT_THRESHOLD = 0.5
RESERVED_COLUMNS = ("score", "prediction", "score:fine", "features:joint")


class ModelConfig(Section):
    topics: Topics | None = Field(None, description="Needed for `run` only.")
    format: Format = Field(Format(), description="How events are written on the wire.")
    fields: Fields = Field(Fields(), description="Names, or dotted paths, of the events' fields.")
    task: Literal["binary", "multiclass", "regression"] = Field("binary", description="What is predicted.")
    classes: list[Word] = Field(
        [], max_length=MAX_CLASSES, description="For `multiclass`: every class. Add new ones at the end."
    )
    positive: Word | PerRole = Field("1", description="The positive class, for both streams or for each.")
    negative: Word | PerRole | None = Field(
        None, description="The other class. Default: 0, false or no; else the commonest other value at first."
    )
    values: ClassSpellings = Field(ClassSpellings(), description="Merges spellings of a class.")
    favourable: Literal["positive", "negative"] = Field("positive", description="The decision people want.")
    threshold: float | None = Field(
        None, description="Turns a score into a decision. Default: 0.5, for scores in [0, 1] only."
    )
    high_score: Literal["positive", "negative"] = Field(
        "positive", description="The class that a high score points to. The threshold itself is positive."
    )
    groups: dict[str, Group] = Field(
        min_length=1, max_length=MAX_ATTRIBUTES, description="The protected attributes."
    )
    features: dict[str, Feature] = Field({}, description="The inputs watched for drift.")
    reference: ReferenceConfig = Field(ReferenceConfig(), description="What drift is measured against.")
    windows: list[str] = Field(["1h", "1d", "7d"], min_length=1, description="The windows that are exported.")
    labels: Labels = Field(Labels(), description="The join.")
    fairness: Fairness = Field(Fairness(), description="What counts as a gap.")
    drift: Drift = Field(Drift(), description="What counts as drift.")
    findings: Findings = Field(Findings(), description="Other tolerances, and routing.")
    shadow: list[Word] = Field(
        [], description="Versions whose decisions reach no one, such as `*-shadow`. They stay out of `all`."
    )
    limits: Limits = Field(Limits(), description="Caps on what events can make the monitor hold.")
    history: Duration = Field(written("7y"), description="How long daily tallies and the journal are kept.")

    @property
    def cut(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    @property
    def attributes_among_inputs(self) -> list[str]:
        inputs = {(feature.field or name).casefold() for name, feature in self.features.items()}
        return [name for name, group in self.groups.items() if (group.field or name).casefold() in inputs]

    @property
    def class_count(self) -> int:
        """Regression counts as one class."""
        return {"binary": 2, "multiclass": len(self.classes), "regression": 1}[self.task]

    @property
    def window_lengths(self) -> dict[str, int]:
        return {window: parse_duration(window) for window in self.windows}

    @field_validator("groups", mode="before")
    @classmethod
    def _bare_names(cls, groups: Any) -> Any:
        if isinstance(groups, list) and all(isinstance(name, str) for name in groups):
            groups = dict.fromkeys(groups)
        return {name: group or {} for name, group in groups.items()} if isinstance(groups, dict) else groups

    @field_validator("windows")
    @classmethod
    def _durations(cls, windows: list[str]) -> list[str]:
        if any(parse_duration(window) < MINUTE for window in windows):
            raise ValueError("the shortest window is 1m")
        return windows

    @model_validator(mode="after")
    def _fits_task(self) -> Self:
        if self.task == "multiclass" and len({*map(folded, self.classes)}) < max(len(self.classes), 3):
            raise ValueError("classes: list three or more classes, each once")
        if self.classes and self.task != "multiclass":
            raise ValueError("classes: set `task: multiclass`; a binary model has `positive` instead")
        binary_only = {
            "labels.default": self.labels.default,
            "fields.decision": self.fields.decision,
            "threshold": self.threshold,
        }
        for key, value in binary_only.items():
            if self.task != "binary" and value is not None:
                raise ValueError(f"{key}: only a binary model can have this")
        if self.task == "regression" and (self.fields.weight or self.fields.twin):
            raise ValueError("fields: a regression model can have neither `weight` nor `twin`")
        if self.task == "multiclass" and "calibration" in self.fairness.criteria:
            raise ValueError("fairness.criteria: calibration needs a binary or regression model")
        return self

    @model_validator(mode="after")
    def _names(self) -> Self:
        for name, group in self.groups.items():
            if name == "all" or "," in name:
                raise ValueError(
                    f"groups.{name}: choose a name that is not `all` and has no comma; set `field`"
                )
            if group.edges and group.baseline not in (None, *band_names(group.edges)):
                raise ValueError(
                    f"groups.{name}.baseline: choose one of {', '.join(band_names(group.edges))}"
                )
        for name in self.features:
            if name in RESERVED_COLUMNS:
                raise ValueError(f"features.{name}: the {name} is always watched; for an input, set `field`")
        for gap in self.fairness.accepted:
            if not set(gap.attribute.split(",")) <= set(self.groups):
                raise ValueError(f"fairness.accepted: {gap.attribute} is not among {', '.join(self.groups)}")
        return self
