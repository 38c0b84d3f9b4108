"""Reads a file of events, whatever its format."""

import gzip
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import GROUP, Events
from monitor.decode.layout import layout
from monitor.decode.table import decode_table, find_column
from monitor.errors import UserError


def read_table(path: Path | str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    path = Path(path)
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if data.startswith(b"PAR1"):
            table = pl.read_parquet(data)
        elif data.startswith(b"{"):
            table = pl.read_ndjson(data, infer_schema_length=None)
        else:
            table = pl.read_csv(data, infer_schema=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise UserError(f"{path}: cannot be read: {error}") from None
    if columns is None:
        return table
    return pl.DataFrame({name: s for name in columns if (s := find_column(table, name)) is not None})


def read_events(
    path: Path | str,
    config: ModelConfig,
    stream: Stream,
    *,
    need_ids: bool = True,
    need_groups: bool = True,
    need_labels: bool = False,
) -> Events:
    table = read_table(path)
    fields = {column.name: column.field for column in layout(config, stream)}
    groups = [GROUP + name for name in config.groups]
    needs = [["id"]] if need_ids else []
    needs += [["score", "prediction"]] if stream == "predictions" else [["label", "decision", *groups]]
    needs += [[name] for name in groups] if stream == "predictions" and need_groups else []
    needs += [["label"]] if need_labels else []
    for choices in needs:
        if all(find_column(table, fields[name]) is None for name in choices if name in fields):
            closest = get_close_matches(fields[choices[0]], table.columns, 1, 0)
            raise UserError(f"{path}: no column `{fields[choices[0]]}`; the closest is `{closest[0]}`")
    return decode_table(table, config, stream, need_ids=need_ids)
