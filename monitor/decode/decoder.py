"""Kafka records to events, for one model and one stream."""

from collections.abc import Sequence

import numpy as np

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import Events
from monitor.decode.jsontext import ObjectParser
from monitor.decode.layout import fields_of, layout
from monitor.decode.objects import table_of
from monitor.decode.table import Envelope, decode_table

Headers = Sequence[tuple[str, bytes | None]]


class Decoder:
    def __init__(self, model_name: str, config: ModelConfig, stream: Stream) -> None:
        self.config = config
        self.stream: Stream = stream
        self._columns = layout(config, stream)
        self._parser = ObjectParser(fields_of(self._columns))

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        record_times: Sequence[int],
        headers: Sequence[Headers | None] | None = None,
        *,
        now: int,
    ) -> Events:
        lookup, places, rejections = self._parser.parse(values)
        records = np.array(places, dtype=np.int64)
        times = np.asarray(record_times, dtype=np.int64)[records]
        envelope = Envelope(records, [keys[place] for place in places], times, now)
        events = decode_table(table_of(lookup, self._columns), self.config, self.stream, envelope=envelope)
        events.rejected.update(reason for _, reason in rejections)
        events.rejections = sorted(events.rejections + rejections)
        return events
