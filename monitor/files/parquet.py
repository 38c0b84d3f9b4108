"""Parquet. Its columns keep their types."""

from collections.abc import Iterator, Sequence

import polars as pl

from monitor.decode.table import find_column
from monitor.errors import UserError
from monitor.files.source import Source, match_names


def read_parquet(source: Source, fields: Sequence[str] | None) -> Iterator[pl.DataFrame]:
    try:
        scan = pl.scan_parquet(source.path.absolute() if source.on_disk else source.stream.read(), glob=False)
        schema = scan.collect_schema()
        source.names = list(_paths(schema))
        paths = {field: field for field in fields or source.names} | match_names(fields or (), source.names)
        needed = {name for path in paths.values() for name in (path, path.partition(".")[0])}
        table = scan.select(pl.nth([at for at, name in enumerate(schema) if name in needed])).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UserError("the Parquet data is damaged or cut short") from None
    columns = {field: find_column(table, path) for field, path in paths.items()}
    yield pl.DataFrame({field: column for field, column in columns.items() if column is not None})


def _paths(schema: pl.Schema) -> Iterator[str]:
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            yield from (f"{name}.{path}" for path in _paths(pl.Schema(dtype.to_schema())))
        else:
            yield name
