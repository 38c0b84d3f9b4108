"""Where a model's events come from and what their fields mean."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from monitor.config.base import Section, Word

Stream = Literal["predictions", "labels"]
Role = Literal["prediction", "label"]


class Topics(Section):
    predictions: str = Field(description="Topic of the prediction events.")
    requests: str | None = Field(None, description="Topic of the requests, where responses have their own.")
    labels: str | None = Field(None, description="Topic of the ground truth.")
    attributes: str | None = Field(
        None, description="Topic of protected attributes by id, where the model server never sees them."
    )
    reviews: str | None = Field(None, description="Topic of final decisions after human review, by id.")

    def streams(self) -> dict[str, Stream]:
        """Each topic's stream. Whatever follows a prediction by id is read as a label event."""
        later = (self.labels, self.attributes, self.reviews)
        streams: dict[str, Stream] = {topic: "labels" for topic in later if topic}
        return streams | {topic: "predictions" for topic in (self.requests, self.predictions) if topic}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.predictions in (self.labels, self.attributes, self.reviews):
            raise ValueError("predictions need a topic of their own; leave out `labels` if they carry theirs")
        return self


class PerStream(Section):
    predictions: str = Field(description="The field's name in prediction events.")
    labels: str = Field(description="The field's name in label events.")


class Fields(Section):
    id: str | PerStream = Field(
        "id", description="Joins labels to predictions. Falls back to the record's key."
    )
    timestamp: str | PerStream = Field("timestamp", description="Falls back to the record's time.")
    version: str = Field("version", description="The model version that made the prediction.")
    score: str = Field("score", description="The model's score.")
    prediction: str = Field("prediction", description="The model's decision; else derived from the score.")
    label: str = Field("label", description="The true outcome.")
    weight: str | None = Field(
        None, description="How many cases a label stands for, where only a random share is let through."
    )
    entity: str | None = Field(None, description="The person, where the same people are scored repeatedly.")
    decision: str | None = Field(None, description="The final decision after human review.")
    twin: str | None = Field(
        None, description="The id of the prediction that this one is a counterfactual of."
    )

    def name(self, role: str, stream: Stream) -> str | None:
        name: str | PerStream | None = getattr(self, role)
        return str(getattr(name, stream)) if isinstance(name, PerStream) else name


class PerRole(Section):
    prediction: Word = Field(description="The class as predictions spell it.")
    label: Word = Field(description="The class as labels spell it.")


def for_role(value: str | PerRole | None, role: Role) -> str | None:
    return str(getattr(value, role)) if isinstance(value, PerRole) else value


class ClassSpellings(Section):
    prediction: dict[Word, Word] = Field(
        {}, description="Other spellings of a decision: `{accepted: approve}`."
    )
    label: dict[Word, Word] = Field({}, description="Other spellings of an outcome.")


class Group(Section):
    field: str | None = Field(
        None, description="The event's field, where it differs from the attribute's name."
    )
    baseline: Word | None = Field(
        None, description="The group that others are compared with. Default: the reference's largest."
    )
    edges: list[float] | None = Field(None, min_length=1, description="Cuts a number into bands.")
    values: dict[Word, Word] = Field({}, description="Other spellings of a group: `{F: female}`.")

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if any(low >= high for low, high in pairwise(self.edges or ())):
            raise ValueError("write edges in ascending order, each once")
        return self


class Feature(Section):
    type: Literal["numeric", "categorical"] = Field(description="How the values are binned.")
    field: str | None = Field(
        None, description="The event's field, where it differs from the feature's name."
    )
