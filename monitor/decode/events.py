"""What decoding produces: typed columns, and the reasons for what was set aside."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from monitor.config.events import Stream

GROUP = "group:"
FEATURE = "feature:"

# Every reason for which decoding sets an event aside, so that counters can start at 0.
REASONS = {
    "not_json": "The record is empty, or is not valid JSON.",
    "bad_encoding": "The record does not fit its format or schema, or a CSV row has too many cells.",
    "unknown_schema": "The Schema Registry has no usable schema for the record.",
    "oversized": "The record is past a limit of size.",
    "too_deep": "The record is past the limit of nesting.",
    "wrong_type": "The event is no object, or its id, score, prediction or label is not usable.",
    "no_model": "The field or header that should name the prediction's model is missing.",
    "no_id": "The event has no id, and its record no key.",
    "no_prediction": "A prediction event has no prediction, nor a score that can stand for one.",
    "no_label": "A label event has no label, decision or attribute.",
    "needs_threshold": "The score is outside [0, 1], with no prediction and no `threshold` in the config.",
    "no_time": "A row's timestamp is empty, in a table that has timestamps.",
    "bad_time": "The timestamp is neither ISO 8601 nor a number.",
    "ambiguous_time": "The timestamp does not say which is the day and which the month.",
    "future_time": "The time is over 10 minutes ahead of the clock, before 1970 or after 2109.",
    "stray_time": "A file's row is dated over a year after nearly all its other rows.",
    "lone_request": "A logged request's response never came.",
    "lone_response": "A logged response's request never came.",
}


class Rejected(Exception):
    """One record cannot be used. It carries a key of `REASONS`, and nothing of the record."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass
class Events:
    """A batch of one model's usable events from one stream.

    Columns that are always there:

    id          String. Replay turns it into a dense integer; audit and reference files have none.
    time        Int64, the event's timestamp, or else its record's.
    timed       Boolean, whether the event had a timestamp of its own.
    arrived     Int64, the later of `time` and the record's time.

    Columns that may be absent, and hold null where an event has no value:

    version, prediction, label, decision    String, as `words.word` spells them.
                    For regression, the last three are Float64, finite.
    entity, twin    String, spelt as ids are: like a word, but never cut short.
    score, weight   Float64, finite; a weight is positive.
    record          Int64, from the Decoder only: the index of the event's record in its batch.
    group:NAME      String; Float64 where the attribute has edges.
    feature:NAME    Float64 (finite) or String, by the feature's type.

    A prediction has a score or a prediction; for multiclass, a prediction.
    A label event has a label, a decision or an attribute.
    """

    stream: Stream
    frame: pl.DataFrame
    # Events set aside, by reason. They were read too, so `read` includes them.
    rejected: Counter[str] = field(default_factory=Counter)
    # Unusable values in events that were kept, by column; they count as missing.
    bad_values: Counter[str] = field(default_factory=Counter)
    # (index of the record or row, reason), in order and once per record: for a dead-letter topic.
    rejections: list[tuple[int, str]] = field(default_factory=list)
    # Features that a file was expected to have and has not, by field.
    absent: list[str] = field(default_factory=list)

    @property
    def read(self) -> int:
        return self.frame.height + self.rejected.total()
