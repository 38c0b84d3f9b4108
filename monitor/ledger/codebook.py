"""Writes events as records, and reads records as the present config means them."""

from collections import Counter
from dataclasses import dataclass
from hashlib import blake2b

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Floats, Ints, Mask, Numbers, recode
from monitor.config.events import Role, Stream
from monitor.config.model import MAX_ATTRIBUTES, ModelConfig
from monitor.decode.events import FEATURE, GROUP, Events
from monitor.errors import UserError
from monitor.ledger.attributes import Attribute, AttributeState
from monitor.ledger.classes import UNKNOWN_CLASS, Classes, ClassesState
from monitor.ledger.records import FOLLOW_UP, PREDICTION, TWIN, Records, blank_records, concat_records
from monitor.ledger.versions import Versions, VersionsState
from monitor.words import folded


class CodebookState(msgspec.Struct):
    epoch: int = 0
    task: str = ""
    classes: list[str] = []
    decisions: ClassesState = msgspec.field(default_factory=ClassesState)
    labels: ClassesState = msgspec.field(default_factory=ClassesState)
    attributes: dict[str, AttributeState] = {}
    versions: VersionsState = msgspec.field(default_factory=VersionsState)


@dataclass(frozen=True)
class Batch:
    """Records, with the id that each is filed under and the features of those that are predictions."""

    records: Records
    ids: pl.Series
    features: pl.DataFrame

    @property
    def due(self) -> Ints:
        """When each record counts: a prediction when it was made, and a label when it became known."""
        records = self.records
        return np.where(records["kind"] == FOLLOW_UP, records["arrived"], records["time"])

    def take(self, positions: Ints) -> "Batch":
        features = self.features[positions] if self.features.width else self.features
        return Batch(self.records.take(positions), self.ids[positions], features)


class Codebook:
    def __init__(self, state: CodebookState, config: ModelConfig) -> None:
        self._state = state
        self._config = config
        state.task, state.classes = task_after(state.task, state.classes, config)
        next_epoch = state.epoch + 1
        self.decisions = Classes(state.decisions, config, "prediction", next_epoch)
        self.labels = Classes(state.labels, config, "label", next_epoch)
        self._assign_slots(next_epoch)
        self.attributes = [
            Attribute(name, state.attributes[name], group, config.limits.groups)
            for name, group in config.groups.items()
        ]
        self.versions = Versions(state.versions, config.limits.versions, config.shadow)
        began = [attribute.since for attribute in state.attributes.values()]
        state.epoch = max(began + self.decisions.meaning + self.labels.meaning + [state.epoch])

    @property
    def meaning(self) -> str:
        """Changes when the same records would give other decisions or labels."""
        config = self._config
        swaps = self.decisions.meaning, self.labels.meaning
        return repr(
            (
                config.cut,
                config.high_score,
                swaps,
                config.labels.default and config.labels.default.model_dump(),
            )
        )

    def write(self, batches: list[Events], *, inline_labels: bool) -> tuple[Batch, Counter[Stream]]:
        """The batches as one, and how many events of each stream had an unknown class."""
        parts: list[tuple[Records, pl.DataFrame]] = []
        unknown: Counter[Stream] = Counter()
        for stream, whole in _by_stream(batches):
            records, frame = self._usable(stream, whole, unknown)
            parts.append((records, frame))
            if stream == "predictions" and inline_labels and "label" in frame.columns:
                carried = frame.filter(
                    pl.col("label").is_not_null() & (pl.Series(records["kind"]) == PREDICTION)
                )
                parts.append(
                    self._usable("labels", carried.select("id", "time", "timed", "arrived", "label"), unknown)
                )
        frames = [frame.select("id", pl.selectors.starts_with(FEATURE)) for _, frame in parts]
        whole = pl.concat(frames, how="diagonal") if frames else pl.DataFrame({"id": []})
        return Batch(
            concat_records(*(records for records, _ in parts)), whole["id"], whole.drop("id")
        ), unknown

    def unknown_classes(self, events: Events, *, inline_labels: bool) -> Mask:
        """Marks the events that `write` counted as having an unknown class."""
        unknown = ~self._classified(events.stream, events.frame)[1]
        if events.stream == "predictions" and inline_labels:
            unknown |= ~self._classified("labels", events.frame)[1]
        return unknown

    def classes(self, role: Role) -> Classes:
        return self.decisions if role == "prediction" else self.labels

    def decide(self, records: Records) -> Floats:
        """Each prediction's class: its own, or else the one that its score gives."""
        if self._config.task == "regression":
            return np.zeros(len(records))
        given = self.decisions.read(records["value"], records["epoch"])
        score, cut = records["score"], self._config.cut
        derived = score >= cut if self._config.high_score == "positive" else score <= cut
        return np.where(np.isnan(given), derived, given)

    def groups(self, records: Records) -> Ints:
        stored, epochs = records["attributes"], records["epoch"]
        return np.stack([each.read(stored[:, each.slot], epochs) for each in self.attributes], axis=1)

    def _classified(self, stream: Stream, frame: pl.DataFrame) -> tuple[Records, Mask]:
        """Records with nothing but their classes, and which of them have no unknown one."""
        records = blank_records(frame.height)
        role, classes = ("prediction", self.decisions) if stream == "predictions" else ("label", self.labels)
        if role in frame.columns:
            records["value"] = classes.encode(frame[role])
        if "decision" in frame.columns:
            records["final"] = self.decisions.encode(frame["decision"])
        usable = (records["value"] != UNKNOWN_CLASS) & (records["final"] != UNKNOWN_CLASS)
        if stream == "predictions" and self._config.task == "multiclass":
            usable &= ~np.isnan(records["value"])  # no score can stand in for the class
        return records, usable

    def _usable(
        self, stream: Stream, frame: pl.DataFrame, unknown: Counter[Stream]
    ) -> tuple[Records, pl.DataFrame]:
        records, usable = self._classified(stream, frame)
        if not usable.all():
            unknown[stream] += int((~usable).sum())
            records, frame = records[usable], frame.filter(usable)
        records["kind"] = PREDICTION if stream == "predictions" else FOLLOW_UP
        records["epoch"] = self._state.epoch
        for name in {"time", "timed", "arrived", "weight"}.intersection(frame.columns):
            records[name] = frame[name].to_numpy()
        for attribute in self.attributes:
            if GROUP + attribute.name in frame.columns:
                records["attributes"][:, attribute.slot] = attribute.encode(
                    frame[GROUP + attribute.name], on_predictions=stream == "predictions"
                )
        return (records, self._prediction_fields(records, frame) if stream == "predictions" else frame)

    def _prediction_fields(self, records: Records, frame: pl.DataFrame) -> pl.DataFrame:
        if "score" in frame.columns:
            records["score"] = frame["score"].to_numpy()
        if self._config.task == "regression" and "prediction" in frame.columns:
            output = frame["prediction"].cast(pl.Float64).to_numpy()
            records["score"] = np.where(np.isnan(output), records["score"], output)
        if "version" in frame.columns:
            records["version"], records["shelf"] = self.versions.encode(
                frame["version"], records["time"].copy()
            )
        if "entity" in frame.columns:
            records["entity"] = people(frame)
        if "twin" in frame.columns:
            records["kind"][frame["twin"].is_not_null().to_numpy()] = TWIN
            frame = frame.with_columns(id=pl.coalesce("twin", "id"))
        return frame

    def _assign_slots(self, epoch: int) -> None:
        wanted = {
            name: (group.field or name, bool(group.edges)) for name, group in self._config.groups.items()
        }
        kept = {
            name: state
            for name, state in self._state.attributes.items()
            if wanted.get(name) == (state.field, state.banded)
        }
        free = sorted(set(range(MAX_ATTRIBUTES)) - {state.slot for state in kept.values()})
        self._state.attributes = {
            name: kept.get(name) or AttributeState(field, banded, free.pop(0), epoch)
            for name, (field, banded) in wanted.items()
        }


def task_after(task: str, classes: list[str], config: ModelConfig) -> tuple[str, list[str]]:
    """The config's. Stored classes are positions, which another task or another order would misread."""
    wanted = [folded(name) for name in config.classes]
    if task not in ("", config.task) or wanted[: len(classes)] != classes:
        was = f"`task: {task}`" + (f" and the classes {', '.join(classes)}" if classes else "")
        raise UserError(
            f"A model's state was written with {was}. Classes can only be added, at the end. "
            "For any other change of task, give the model a new name."
        )
    return config.task, wanted


def people(frame: pl.DataFrame) -> Numbers:
    """A short hash of each event's `entity`, unless that is one already."""
    if frame["entity"].dtype.is_integer():
        return frame["entity"].to_numpy()
    # Someone without a name is counted as a person of their own.
    return recode(frame["entity"].fill_null(frame["id"].cast(pl.String)), _person, 0).astype(np.uint16)


def _person(name: str) -> int:
    """Not a CRC, whose bits cancel over consecutive numbers and hide their repeats."""
    return int.from_bytes(blake2b(name.encode(), digest_size=2).digest())


def _by_stream(batches: list[Events]) -> list[tuple[Stream, pl.DataFrame]]:
    streams: dict[Stream, list[pl.DataFrame]] = {"predictions": [], "labels": []}
    for batch in batches:
        if batch.frame.height:
            streams[batch.stream].append(batch.frame)
    return [(stream, pl.concat(frames, how="diagonal")) for stream, frames in streams.items() if frames]
