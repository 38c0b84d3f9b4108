"""Avro, read with the writer's schema."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro

from monitor.decode.events import Rejected
from monitor.decode.schemas import Schema
from monitor.decode.values import widened

_KEPT_LOGICAL_TYPES = ("decimal", "date")  # timestamps and UUIDs are read well as plain numbers and text
fastavro.read.LOGICAL_READERS["float-shortest"] = lambda value, *_: widened(value)


def reader(schema: Schema) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for text in (*schema.imports.values(), schema.text):
        parsed = fastavro.parse_schema(_adapted(json.loads(text)), named)
    if any(_endless(part, named) for part in (parsed, *named.values())):
        raise ValueError("an array of items that take no bytes lets a short record fill the memory")

    def read(payload: bytes) -> Any:
        stream = BytesIO(payload)
        event = fastavro.schemaless_reader(stream, parsed, handle_unicode_errors="replace")
        if stream.read(1):
            raise Rejected("bad_encoding")
        return event

    return read


def _adapted(schema: Any) -> Any:
    if schema == "float":
        return {"type": "float", "logicalType": "shortest"}
    if isinstance(schema, list):
        return [_adapted(branch) for branch in schema]
    if not isinstance(schema, dict):
        return schema
    if schema["type"] == "float":
        return _adapted("float")
    adapted = {key: _adapted(value) if key in ("items", "values") else value for key, value in schema.items()}
    if "fields" in schema:
        adapted["fields"] = [
            {"name": field["name"], "type": _adapted(field["type"])} for field in schema["fields"]
        ]
    if schema.get("logicalType") not in _KEPT_LOGICAL_TYPES:
        adapted.pop("logicalType", None)
    return adapted


def _endless(schema: Any, named: dict[str, Any]) -> bool:
    if isinstance(schema, list):
        return any(_endless(branch, named) for branch in schema)
    if not isinstance(schema, dict):
        return False
    if schema["type"] == "array" and _takes_no_bytes(schema["items"], named):
        return True
    fields = [field["type"] for field in schema.get("fields", ())]
    return _endless([schema.get("items"), schema.get("values"), *fields], named)


def _takes_no_bytes(schema: Any, named: dict[str, Any]) -> bool:
    schema = named.get(schema, schema) if isinstance(schema, str) else schema
    if not isinstance(schema, dict):
        return bool(schema == "null")
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"], named) for field in schema["fields"])
    return bool(schema["type"] == "null" or schema.get("size") == 0)
