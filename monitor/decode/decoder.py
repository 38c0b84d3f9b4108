"""Kafka records to events, for one model and one stream."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import Events
from monitor.decode.formats import FORMATS
from monitor.decode.formats.base import Headers, Records, Rows, Setup, Waiting, header
from monitor.decode.formats.inference import InferenceLog
from monitor.decode.layout import fields_of, layout
from monitor.decode.objects import find_field, series_of, table_of
from monitor.decode.schemas import SchemaSource
from monitor.decode.selection import select_model
from monitor.decode.table import Envelope, decode_table
from monitor.decode.values import text_of

T = TypeVar("T")


class Decoder:
    """`waiting` and `secret` serve the formats that log a request and its response apart: see `Halves`.

    `schemas` serves those of a Schema Registry. Where it fails, `decode` raises `RegistryUnavailable`
    and has changed nothing. It raises nothing else, whatever the records hold.
    """

    def __init__(
        self,
        model_name: str,
        config: ModelConfig,
        stream: Stream,
        *,
        waiting: Waiting | None = None,
        secret: bytes = b"",
        schemas: SchemaSource | None = None,
    ) -> None:
        self.config = config
        self.stream: Stream = stream
        self._columns = layout(config, stream)
        self._model = config.format.model or model_name
        kind = FORMATS[config.format.of(stream)]
        # A model server names the model in its own way, which its format knows.
        served = issubclass(kind, InferenceLog)
        self._model_field = None if served else config.format.model_field
        self._model_header = None if served else config.format.model_header
        fields = fields_of(self._columns) + ([self._model_field] if self._model_field else [])
        waiting = {} if waiting is None else waiting
        self._format = kind(Setup(config, stream, fields, waiting, secret + model_name.encode(), schemas))

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        record_times: Sequence[int],
        headers: Sequence[Headers | None] | None = None,
        *,
        now: int,
    ) -> Events:
        records = Records(values, keys, record_times, headers or [None] * len(values), now)
        rejections: list[tuple[int, str]] = []
        origins: Sequence[int] = range(len(values))
        if self._model_header:
            names = [text_of(header(each, self._model_header)) for each in records.headers]
            origins = self._ours(names, origins, rejections)
            records = Records(*(_take(part, origins) for part in records[:4]), now)  # type: ignore[call-arg, arg-type]

        rows = self._format.read(records)
        rejections += [(origins[place], reason) for place, reason in rows.rejections]
        table, envelope = table_of(rows.lookup, self._columns), _envelope(rows, records, origins)
        if self._model_field:
            ours = self._ours(
                find_field(rows.lookup, self._model_field), envelope.records.tolist(), rejections
            )
            table = table[ours]
            envelope = Envelope(envelope.records[ours], _take(envelope.keys, ours), envelope.times[ours], now)

        events = decode_table(table, self.config, self.stream, envelope=envelope)
        events.rejected.update(reason for _, reason in rejections)
        events.rejections = sorted(events.rejections + rejections)
        return events

    def expire(self, now: int) -> Events:
        """Drop the halves that have waited too long, and count them as rejected.

        `now` is the time up to which every partition has been read: in a backlog, not the wall clock.
        """
        events = self.decode([], [], [], now=now)
        events.rejected = Counter(self._format.expire(now))
        return events

    def _ours(self, names: list[Any], records: Sequence[int], rejections: list[tuple[int, str]]) -> list[int]:
        ours, nameless = select_model(series_of(names), self._model, self.stream)
        rejections += [(records[place], "no_model") for place in nameless]
        return ours


def _envelope(rows: Rows, records: Records, origins: Sequence[int]) -> Envelope:
    places = (
        np.arange(len(rows.records)) if isinstance(rows.records, range) else np.array(rows.records, np.int64)
    )
    keys = _take(records.keys, rows.records) if rows.keys is None else rows.keys
    times = (
        np.asarray(records.times, np.int64)[places] if rows.times is None else np.array(rows.times, np.int64)
    )
    return Envelope(
        places if isinstance(origins, range) else np.array(origins, np.int64)[places],
        keys,
        times,
        records.now,
    )


def _take(items: Sequence[T], places: Sequence[int]) -> Sequence[T]:
    return items if places == range(len(items)) else [items[place] for place in places]
