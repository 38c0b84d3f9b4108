"""Records framed for a Confluent-compatible Schema Registry. Unframed records are read as JSON."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any
from uuid import UUID

from monitor.decode.events import Rejected
from monitor.decode.formats.base import Headers, Records, Rows, Setup, WireFormat, header
from monitor.decode.jsontext import MAX_EVENT_BYTES, parse_object
from monitor.decode.objects import lookup_in

MAX_SCHEMAS = 1000
# Each module has `reader(schema)`. They are imported on demand, as their libraries are an extra.
_MODULES = {"AVRO": "monitor.decode.formats.avro", "PROTOBUF": "monitor.decode.formats.protobuf"}

Reader = Callable[[bytes], Any]


class RegistryFramed(WireFormat):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if setup.schemas is None:
            raise TypeError("this format needs `schemas`: see monitor.registry.connect")
        self._fetch = setup.schemas.fetch
        self._readers: dict[int | UUID, Reader | None] = {}

    def read(self, records: Records) -> Rows:
        # An unknown schema may be registered later, so it is remembered for one batch only.
        known = [(key, reader) for key, reader in self._readers.items() if reader]
        self._readers = dict(known[-MAX_SCHEMAS:])
        events, places, rejections = [], [], []
        for place, (value, headers) in enumerate(zip(records.values, records.headers, strict=True)):
            try:
                events.append(self._event(value, headers))
                places.append(place)
            except Rejected as rejected:
                rejections.append((place, rejected.reason))
        return Rows(lookup_in(events), places, rejections)

    def _event(self, value: bytes | None, headers: Headers | None) -> dict[str, Any]:
        if value and len(value) > MAX_EVENT_BYTES:
            raise Rejected("oversized")
        if value is not None and headers and (frame := header(headers, "__value_schema_id")):
            value = frame + value
        if not value or value[0] > 1:
            return parse_object(value)
        start = 17 if value[0] else 5
        if len(value) < start:
            raise Rejected("bad_encoding")
        identifier = UUID(bytes=value[1:start]) if value[0] else int.from_bytes(value[1:start])
        if identifier not in self._readers:
            self._readers[identifier] = self._reader(identifier)
        if (reader := self._readers[identifier]) is None:
            raise Rejected("unknown_schema")
        try:
            event = reader(value[start:])
        except Rejected:
            raise
        except RecursionError:
            raise Rejected("too_deep") from None
        except Exception:  # the parsers raise many kinds on damaged bytes, and document none
            raise Rejected("bad_encoding") from None
        if not isinstance(event, dict):
            raise Rejected("wrong_type")
        return event

    def _reader(self, identifier: int | UUID) -> Reader | None:
        # Ids are positive 32-bit numbers. Asked for another, a registry answers as if it were out of order.
        if isinstance(identifier, int) and not 0 < identifier < 1 << 31:
            return None
        schema = self._fetch(identifier)
        if schema and schema.kind == "JSON":
            return parse_object
        if schema and schema.kind in _MODULES:
            make: Callable[..., Reader] = import_module(_MODULES[schema.kind]).reader
            with suppress(Exception):
                return make(schema)
        return None
