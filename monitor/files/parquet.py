"""Parquet. Its columns keep their types."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from monitor.decode.table import find_column
from monitor.errors import UserError
from monitor.files.source import Source, match_names


def read_parquet(source: Source, fields: Sequence[str] | None) -> Iterator[pl.DataFrame]:
    # Polars' own reader aborts the process on some damaged files. Arrow is slow to import.
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    data = source.stream if source.on_disk else pa.BufferReader(source.stream.read())
    try:
        file = ParquetFile(data, page_checksum_verification=True)
        source.names = list(_paths(file.schema_arrow))
        paths = {field: field for field in fields or source.names} | match_names(fields or (), source.names)
        needed = {name for path in paths.values() for name in (path, path.partition(".")[0])}
        arrow = file.read([name for name in file.schema_arrow.names if name in needed])
        arrow.validate(full=True)
        table = pl.DataFrame(arrow)
    except (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UserError("the Parquet data is damaged or cut short") from None
    columns = {field: find_column(table, path) for field, path in paths.items()}
    yield pl.DataFrame({field: column for field, column in columns.items() if column is not None})


def _paths(fields: Any) -> Iterator[str]:
    from pyarrow.types import is_struct

    for field in fields:
        if is_struct(field.type):
            yield from (f"{field.name}.{path}" for path in _paths(field.type))
        else:
            yield field.name
