"""JSON Lines, by the same parser as records from Kafka."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import polars as pl

from monitor.decode.events import Rejected
from monitor.decode.jsontext import MAX_EVENT_BYTES, ObjectParser, parse_object
from monitor.decode.objects import find_field, numbers_of, series_of
from monitor.errors import UserError
from monitor.files.source import Source, match_names

# Small enough for the parsed objects to stay in the processor's cache.
BLOCK_BYTES = 2 << 20
NAMING_LINES = 1000
MAX_NAMES = 2000


def read_json_lines(source: Source, fields: Sequence[str] | None) -> Iterator[pl.DataFrame]:
    parser, keys, lines_before = None, dict[str, str](), 0
    for lines in _blocks(source.stream):
        if parser is None:
            source.names = _names(list(islice(filter(bytes.strip, lines), NAMING_LINES)))
            if not source.names:
                raise UserError("no line at the top is a JSON object with fields; write one object a line")
            # A field that the first lines lack may still come later.
            keys = {field: field for field in fields or source.names} | match_names(
                fields or (), source.names
            )
            parser = ObjectParser(keys.values())
        lookup, _, rejections = parser.parse(lines)
        source.rejections += [
            (lines_before + at + 1, reason) for at, reason in rejections if lines[at].strip()
        ]
        lines_before += len(lines)
        yield pl.DataFrame(
            {field: _column(find_field(lookup, key), field in source.numeric) for field, key in keys.items()}
        )


def _column(values: list[Any], numeric: bool) -> pl.Series:
    # A field that no line has must stay untyped, which is how its absence is noticed.
    return numbers_of(values) if numeric and any(values) else series_of(values)


def _blocks(stream: BinaryIO) -> Iterator[list[bytes]]:
    while block := stream.read(BLOCK_BYTES):
        end = stream.readline(MAX_EVENT_BYTES + 2)
        yield (block + end).splitlines()
        while end and not end.endswith(b"\n"):  # the rest of a line that is oversized already
            end = stream.readline(MAX_EVENT_BYTES)


def _names(lines: list[bytes]) -> list[str]:
    names: dict[str, None] = {}
    for line in lines:
        with suppress(Rejected):
            names |= dict.fromkeys(_paths(parse_object(line)))
    return [name for name in names if name.isprintable()][:MAX_NAMES]


def _paths(event: dict[str, Any]) -> Iterator[str]:
    for key, value in event.items():
        if isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _paths(value))
        else:
            yield key
