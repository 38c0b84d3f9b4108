"""What decoding produces: typed columns, and the reasons for what was set aside."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from monitor.config.events import Stream

GROUP = "group:"
FEATURE = "feature:"


@dataclass
class Events:
    """A batch of one model's usable events from one stream.

    Columns that are always there:

    id          String. Replay turns it into a dense integer; audit and reference files have none.
    time        Int64, the event's timestamp, or else its record's.
    timed       Boolean, whether the event had a timestamp of its own.
    arrived     Int64, the later of `time` and the record's time.

    Columns that may be absent, and hold null where an event has no value:

    version, prediction, label, decision, entity, twin    String, as `words.word` spells them.
    score, weight                                         Float64, finite.
    group:NAME      String; Float64 where the attribute has edges.
    feature:NAME    Float64 (finite) or String, by the feature's type.

    A prediction has a score or a prediction. A label event has a label, a decision or an attribute.
    """

    stream: Stream
    frame: pl.DataFrame
    # Events set aside, by reason. They were read too, so `read` includes them.
    rejected: Counter[str] = field(default_factory=Counter)
    # Unusable values in events that were kept, by column; they count as missing.
    bad_values: Counter[str] = field(default_factory=Counter)

    @property
    def read(self) -> int:
        return self.frame.height + self.rejected.total()
