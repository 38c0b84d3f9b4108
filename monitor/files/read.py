"""Reads a file of events, whatever its format."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import FEATURE, GROUP, REASONS, Events
from monitor.decode.layout import Column, essentials, fields_of, fields_read_as, layout
from monitor.decode.selection import select_model
from monitor.decode.table import decode_table
from monitor.decode.values import as_numbers, as_text
from monitor.errors import UserError
from monitor.files.csvfile import read_csv
from monitor.files.dates import plain_dates
from monitor.files.jsonlines import read_json_lines
from monitor.files.numbers import NumberSpelling, holds_numbers
from monitor.files.parquet import read_parquet
from monitor.files.source import Kind, Reader, Source, loosely, opened
from monitor.files.strays import drop_strays

READERS: dict[Kind, Reader] = {"csv": read_csv, "jsonl": read_json_lines, "parquet": read_parquet}


def read_table(path: Path | str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Those of `columns` that the file has, or all. Nested fields get dotted names; CSV cells stay text."""
    with opened(Path(path)) as source:
        table = joined(list(READERS[source.kind](source, columns)), source)
        if source.rejections:
            line, reason = source.rejections[0]
            raise UserError(f"line {line}: {REASONS[reason]}")
        if source.kind == "csv":
            numbers = [column.name for column in table if holds_numbers(column)]
            plain = NumberSpelling().plain(table, numbers, source.separator)
            table = table.with_columns(column for column in plain if column.dtype == pl.String)
        return table


def read_events(
    path: Path | str,
    config: ModelConfig,
    stream: Stream,
    *,
    need_ids: bool = True,
    need_groups: bool = True,
    need_labels: bool = False,
    model_name: str | None = None,
) -> Events:
    """Unset `need_groups` for predictions whose attributes come with the labels.

    `model_name` matters only where `format.model_field` tells several models apart.
    """
    columns = layout(config, stream)
    if config.format.model_field:
        columns.append(Column("model", config.format.model_field, "word"))
    with opened(Path(path)) as source:
        table = joined(list(_parts(source, columns)), source)
        needs = [["id"]] * need_ids + [["label"]] * need_labels + [essentials(config, stream)]
        if stream == "predictions" and need_groups:
            needs += [[GROUP + name] for name in config.groups]
        for names in needs:
            _require(
                [column.field for name in names for column in columns if column.name == name], table, source
            )
        table = _with_plain_times(
            table, next(column.field for column in columns if column.kind == "time"), need_ids
        )
        if config.format.model_field in table.columns:
            models = table[str(config.format.model_field)]
            table = table[_rows_of(config.format.model or model_name, models, stream, source)]
        events = decode_table(table, config, stream, need_ids=need_ids)
        if events.rejected["needs_threshold"] > events.frame.height:
            raise UserError(
                "the scores are not between 0 and 1, so they need a `threshold` to become decisions"
            )
    features = [column for column in columns if column.name.startswith(FEATURE)]
    events.absent = [column.field for column in features if column.name not in events.frame.columns]
    drop_strays(events, config, need_times=need_ids)
    events.rejected += Counter(reason for _, reason in source.rejections)
    return events


def _parts(source: Source, columns: list[Column]) -> Iterator[pl.DataFrame]:
    """Numbers become floats part by part, as their text would take several times the memory."""
    source.numeric, wanted = fields_read_as(columns, "number"), fields_read_as(columns, "number", "amount")
    spelling = NumberSpelling()
    for raw in READERS[source.kind](source, fields_of(columns)):
        numbers = [name for name in raw.columns if name in wanted and raw[name].dtype != pl.Null]
        part = spelling.plain(raw, numbers, source.separator) if source.kind == "csv" else raw
        yield part.with_columns(
            _floats(part[name], booleans=name in source.numeric)
            for name in numbers
            if part[name].dtype != pl.Float64
        )


def _floats(column: pl.Series, *, booleans: bool) -> pl.Series:
    """Infinity marks what is no number, so that it is still counted as a bad value."""
    values, bad = as_numbers(column, booleans=booleans)
    return (values if bad is None else values.set(bad, math.inf)).alias(column.name)


def joined(parts: list[pl.DataFrame], source: Source) -> pl.DataFrame:
    """Where the parts disagree on a column's type, it becomes text."""
    columns = []
    for name in parts[0].columns:
        pieces = [part[name] for part in parts]
        dtypes = {piece.dtype for piece in pieces} - {pl.Null()}
        if len(dtypes) > 1:
            columns.append(pl.concat([as_text(piece) for piece in pieces]))
        elif dtypes or name in source.names:
            dtype = dtypes.pop() if dtypes else pl.Null()
            columns.append(pl.concat([piece.cast(dtype) for piece in pieces]))
    return pl.DataFrame(columns)


def _rows_of(model: str | None, names: pl.Series, stream: Stream, source: Source) -> list[int]:
    if model is None:
        if names.drop_nulls().n_unique() > 1:
            raise UserError(f"column `{names.name}` names several models; choose one with `format.model`")
        return list(range(names.len()))
    ours, nameless = select_model(names, model, stream)
    if names.len() and not ours and stream == "predictions":
        raise UserError(f"no row has `{model}` in column `{names.name}`; see `format.model`")
    source.rejections += [(row, "no_model") for row in nameless]
    return ours


def _require(choices: list[str], table: pl.DataFrame, source: Source) -> None:
    if not any(field in table.columns for field in choices):
        names = {loosely(name): name for name in source.names}
        wanted = loosely(choices[0])
        # A misspelling, or else a longer name with it as a word: `loan_id` for `id`.
        closest = get_close_matches(wanted, names, n=1) or [
            name for name in names if wanted in re.split(r"[\W_]", name)
        ]
        hint = f"; the closest is `{names[closest[0]][:100]}`" if closest else ""
        raise UserError(f"there is no column {' or '.join(f'`{field}`' for field in choices)}{hint}")


def _with_plain_times(table: pl.DataFrame, field: str, needed: bool) -> pl.DataFrame:
    if field not in table.columns:
        return table
    if table[field].null_count() == table.height:
        return table.drop(field)
    try:
        return table.with_columns(plain_dates(table[field]))
    except UserError:
        if needed:
            raise
        return table
