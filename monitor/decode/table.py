"""A raw table to events: the one set of rules for records, files and DataFrames."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import Events
from monitor.decode.layout import essentials, layout
from monitor.decode.timestamps import Times, as_times
from monitor.decode.values import READERS, Read, as_ids, nulls, text_of
from monitor.times import END_OF_TIME, MINUTE

MAX_CLOCK_LEAD = 10 * MINUTE

Fault = tuple[str, pl.Series | None]


@dataclass(frozen=True)
class Envelope:
    """What the transport knows about each row of a table."""

    records: NDArray[np.int64]
    keys: Sequence[bytes | str | None]
    times: NDArray[np.int64]
    now: int


def decode_table(
    raw: pl.DataFrame,
    config: ModelConfig,
    stream: Stream,
    *,
    need_ids: bool = True,
    envelope: Envelope | None = None,
) -> Events:
    """Without `need_ids` nothing will be joined, so no row is lost for want of an id or a time."""
    size = raw.height
    found = {
        column: series
        for column in layout(config, stream)
        if (series := find_column(raw, column.field)) is not None and (need_ids or column.name != "id")
    }
    reads = {column.name: READERS[column.kind](s) for column, s in found.items() if column.kind != "time"}
    stamps = next((as_times(series) for column, series in found.items() if column.kind == "time"), None)
    if "weight" in reads:
        reads["weight"] = _positive(reads["weight"])

    columns: dict[str, pl.Series] = {}
    faults: list[Fault] = []
    if need_ids:
        ids = _or_keys(reads.pop("id", Read(nulls(size, pl.String))), envelope)
        columns["id"] = ids.values
        faults += [("wrong_type", ids.bad), ("no_id", _missing(ids.values))]
    if stamps and not need_ids:
        stamps = Times(_without(stamps.values, _outside(stamps.values, END_OF_TIME)))
    columns |= _clocks(stamps.values if stamps else nulls(size, pl.Int64), envelope)
    if need_ids:
        faults += _time_faults(stamps, columns["time"], envelope)
    faults += _content_faults(reads, config, stream, size)
    columns |= {name: read.values for name, read in reads.items()}
    if envelope:
        columns["record"] = pl.Series(envelope.records)
    return _sorted_out(Events(stream, pl.DataFrame(columns)), faults, reads, envelope)


def find_column(raw: pl.DataFrame, field: str) -> pl.Series | None:
    """A column by its name, or by a dotted path through structs and lists."""
    named: pl.Series | None = raw.get_column(field, default=None)
    head, _, rest = field.partition(".")
    parent = raw.get_column(head, default=None) if rest else None
    if parent is None or not parent.dtype.is_nested():
        return named
    if parent.dtype == pl.Struct:
        inner = find_column(parent.struct.unnest(), rest)
    elif (index := rest.partition(".")[0]).isdecimal():
        items = parent.arr if parent.dtype == pl.Array else parent.list
        inner = find_column(items.get(int(index), null_on_oob=True).to_frame(index), rest)
    else:
        inner = None
    return inner if named is None else named


def _or_keys(ids: Read, envelope: Envelope | None) -> Read:
    if envelope is None or not ids.values.null_count():
        return ids
    keys = as_ids(pl.Series([text_of(key) for key in envelope.keys], dtype=pl.String)).values
    return Read(ids.values.fill_null(keys), ids.bad)


def _positive(weights: Read) -> Read:
    bad = (weights.values <= 0).fill_null(False)
    return Read(_without(weights.values, bad), bad if weights.bad is None else bad | weights.bad)


def _clocks(stamps: pl.Series, envelope: Envelope | None) -> dict[str, pl.Series]:
    timed = stamps.is_not_null()
    if envelope is None:
        time = stamps.fill_null(0)
        return {"time": time, "timed": timed, "arrived": time}
    recorded = np.where(envelope.times < 0, envelope.now, envelope.times)  # Kafka's -1 means no time
    time = stamps.fill_null(pl.Series(recorded)) if stamps.null_count() else stamps
    # A wrong clock on the record must not move the monitor's, when the event's own time is good.
    believed = np.where(recorded > envelope.now + MAX_CLOCK_LEAD, envelope.now, recorded)
    return {"time": time, "timed": timed, "arrived": pl.Series(np.maximum(time.to_numpy(), believed))}


def _time_faults(stamps: Times | None, time: pl.Series, envelope: Envelope | None) -> Iterator[Fault]:
    if stamps:
        yield "ambiguous_time", stamps.ambiguous
        yield "bad_time", stamps.bad
        if envelope is None:
            yield "no_time", _missing(stamps.values)
    end = min(envelope.now + MAX_CLOCK_LEAD + 1, END_OF_TIME) if envelope else END_OF_TIME
    yield "future_time", _outside(time, end)


def _content_faults(
    reads: dict[str, Read], config: ModelConfig, stream: Stream, size: int
) -> Iterator[Fault]:
    own, reason = ("prediction", "no_prediction") if stream == "predictions" else ("label", "no_label")
    if config.task == "regression" and own in reads:
        yield "wrong_type", reads[own].bad
    content = [reads[name] for name in essentials(config, stream) if name in reads]
    if all(read.values.null_count() for read in content):
        everything = pl.repeat(True, size, eager=True)
        empty = reduce(and_, (read.values.is_null() for read in content), everything)
        if bad := [read.bad for read in content if read.bad is not None]:
            yield "wrong_type", empty & reduce(or_, bad)
        yield reason, empty
    if config.task == "binary" and config.threshold is None and "score" in reads:
        scores = reads["score"].values.to_numpy()
        if (outside := (scores < 0) | (scores > 1)).any():
            undecided = reads["prediction"].values.is_null() if "prediction" in reads else True
            yield "needs_threshold", pl.Series(outside) & undecided


def _sorted_out(
    events: Events, faults: list[Fault], reads: dict[str, Read], envelope: Envelope | None
) -> Events:
    """Take the faulty rows out. A row's first fault is its reason."""
    kept = np.ones(events.frame.height, dtype=bool)
    rejections: dict[int, str] = {}
    for reason, mask in faults:
        if mask is not None and (rows := np.flatnonzero(mask.to_numpy() & kept)).size:
            kept[rows] = False
            events.rejected[reason] += rows.size
            places = envelope.records[rows] if envelope else rows
            rejections = dict.fromkeys(places.tolist(), reason) | rejections
    if rejections:
        events.frame = events.frame.filter(pl.Series(kept))
        events.rejections = sorted(rejections.items())
    bad = {
        name: int((read.bad.to_numpy() & kept).sum()) for name, read in reads.items() if read.bad is not None
    }
    events.bad_values = +Counter(bad)
    return events


def _outside(times: pl.Series, end: int) -> pl.Series:
    values = times.to_numpy()
    return pl.Series((values < 0) | (values >= end))


def _missing(values: pl.Series) -> pl.Series | None:
    return values.is_null() if values.null_count() else None


def _without(values: pl.Series, unwanted: pl.Series) -> pl.Series:
    return values.set(unwanted, None) if unwanted.any() else values
