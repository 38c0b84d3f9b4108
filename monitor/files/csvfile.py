"""CSV as people save it, to columns of text."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TextIO

import polars as pl

from monitor.decode.jsontext import MAX_EVENT_BYTES
from monitor.errors import UserError
from monitor.files.source import BLOCK_BYTES, Source, loosely, match_names

SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
MAX_COLUMNS = 20_000
_USUAL_NAMES = ("id", "timestamp", "score", "prediction", "label")
_TOTALS = ("total", "totals", "grand total", "sum")


class Header(NamedTuple):
    names: list[str]
    separator: str
    lines: int  # up to and including it


def read_csv(source: Source, fields: Sequence[str] | None) -> Iterator[pl.DataFrame]:
    blocks = _blocks(io.TextIOWrapper(source.stream, encoding="utf-8-sig"))
    block: str | None = next(blocks)
    top = (block or "").split("\n", 2 * MAX_LINES_ABOVE_HEADER)
    header = _find_header(top[: 2 * MAX_LINES_ABOVE_HEADER], fields or _USUAL_NAMES)
    source.names, source.separator = [name for name in header.names if name], header.separator
    found = match_names(fields or list(dict.fromkeys(source.names)), source.names)
    chosen = [pl.nth(header.names.index(name)).alias(field) for field, name in found.items()]
    block, line = "\n".join(top[header.lines :]), header.lines
    del top
    while block is not None:
        table = _without_blank_rows(_parse(block, header, line, source))
        line += block.count("\n")
        block = next(blocks, None)
        yield (_without_total(table) if block is None else table).select(chosen)


def _blocks(text: TextIO) -> Iterator[str]:
    """Whole lines, and whole quoted cells where they hold line breaks."""
    while block := text.read(BLOCK_BYTES):
        parts, quotes, room = [block], block.count('"') if '"' in block else 0, MAX_EVENT_BYTES
        while (
            room and (quotes % 2 or not parts[-1].endswith("\n")) and (line := text.readline(MAX_EVENT_BYTES))
        ):
            if len(line) == MAX_EVENT_BYTES:
                raise UserError(f"a line is longer than {MAX_EVENT_BYTES >> 20} MiB; is this a CSV file?")
            parts.append(line)
            quotes, room = quotes + line.count('"'), max(room - len(line), 0)
        yield "".join(parts)


def _find_header(lines: list[str], fields: Sequence[str]) -> Header:
    """The row that names the most fields; then the first that is as wide as most, and mostly filled."""
    wanted = set(map(loosely, fields))
    candidates: list[tuple[tuple[int, ...], Header]] = []
    for separator in SEPARATORS:
        reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
        rows = []
        try:
            for cells in reader:
                rows.append(Header([cell.strip() for cell in cells], separator, reader.line_num))
        except csv.Error:
            pass  # the rows before it will do; if the file is at fault, that is said when it is read
        widths = Counter(len(row.names) for row in rows)
        for row in islice(rows, MAX_LINES_ABOVE_HEADER + 1):
            if any(row.names):
                named = len(wanted.intersection(map(loosely, row.names)))
                # A title may be padded with separators; a header may leave a few columns unnamed.
                rest = row.names[1:]
                filled = min(sum(map(bool, rest)), len(rest) - len(rest) // 3)
                fits = widths[len(row.names)] if len(row.names) > 1 else 0
                candidates.append(((named, fits, filled, -row.lines), row))
    if not candidates:
        raise UserError("no header row was found; is this a CSV file?")
    header = max(candidates, key=lambda candidate: candidate[0])[1]
    if len(header.names) > MAX_COLUMNS:
        raise UserError(f"there are over {MAX_COLUMNS:,} columns; is this a CSV file?")
    return header


def _parse(block: str, header: Header, lines_before: int, source: Source) -> pl.DataFrame:
    # Polars is quick but strict, and would keep the quotes of a cell that starts with a space.
    if '"' not in block or header.separator + ' "' not in block:
        try:
            return _parse_strictly(block, header)
        except pl.exceptions.PolarsError:
            pass
    width, clean = len(header.names), io.StringIO()
    reader = csv.reader(io.StringIO(block), delimiter=header.separator, skipinitialspace=True, strict=True)
    writer = csv.writer(clean, delimiter=header.separator, lineterminator="\n")
    line = lines_before + 1
    try:
        for cells in reader:
            if len(cells) > width and "".join(cells[width:]).strip():
                source.rejections.append((line, "bad_encoding"))
            else:
                writer.writerow(cells[:width])
            line = lines_before + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"line {line}: a cell's quotes do not pair up ({error})") from None
    return _parse_strictly(clean.getvalue(), header)


def _parse_strictly(block: str, header: Header) -> pl.DataFrame:
    names = header.separator.join(f"c{place}" for place in range(len(header.names)))
    return pl.read_csv(f"{names}\n{block}".encode(), separator=header.separator, infer_schema=False)


def _without_blank_rows(table: pl.DataFrame) -> pl.DataFrame:
    if not table.select(_blank(pl.first()).any()).item():
        return table
    return table.filter(~pl.all_horizontal(_blank(pl.all())))


def _without_total(table: pl.DataFrame) -> pl.DataFrame:
    last = table.row(-1) if table.height else ("",)
    return table.head(-1) if loosely(last[0] or "").rstrip(":") in _TOTALS and not all(last) else table


def _blank(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().fill_null("") == ""
