"""The engine on whole tables instead of a stream: `replay` and `audit`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.config.model import ModelConfig
from monitor.config.policy import ReferenceConfig
from monitor.decode.events import Events
from monitor.engine.model import Model
from monitor.engine.reference import table_rows
from monitor.ledger.cabinets import ColumnCabinet
from monitor.ledger.records import Changes
from monitor.state.store import MemoryStore, Space
from monitor.tally.levels import Run
from monitor.tally.pages import Pages
from monitor.tally.sheet import Pace
from monitor.times import DAY, HOUR, SECOND

BATCH = 50_000
# Rows without timestamps are taken to have come this far apart, from 1970-01-01 on.
ROW_SPACING = SECOND


def in_memory(name: str, config: ModelConfig, ids: int = 0, kind: type[Model] = Model) -> Model:
    """A model on no disk, whose events' ids are the numbers below `ids`."""
    model = kind(name, config, Space(MemoryStore().meta, b""), ColumnCabinet(ids), Pages())
    model.start()
    return model


def without_joint_drift(config: ModelConfig) -> ModelConfig:
    """It is slow to fit, and of no use where nothing will be compared with the reference."""
    return config.model_copy(update={"drift": config.drift.model_copy(update={"joint": False})})


def replay(
    name: str,
    config: ModelConfig,
    predictions: Events,
    labels: Events | None = None,
    *,
    step: int = HOUR,
    progress: Callable[[int], None] = lambda events: None,
    on_step: Callable[[Model], None] | None = None,
) -> Model:
    """Feed the events in order of time. `on_step` sees the model after each step that had events."""
    streams = _in_order(_timed(predictions, labels))
    model = in_memory(name, config, _number_ids(streams))
    model.inline_labels = labels is None
    times = [events.frame["arrived"].to_numpy() for events in streams]
    everything = np.sort(np.concatenate(times))
    last = int(everything[-1]) if len(everything) else 0
    steps = set(np.unique(everything // step * step + step).tolist()) if on_step else set()
    # Cuts fall between times, so that events of one moment stay together.
    cuts = sorted(cut for cut in {*everything[BATCH::BATCH].tolist(), *steps} if cut <= last)
    done = [0] * len(streams)
    for cut in [*cuts, last + 1]:
        ends = [int(np.searchsorted(each, cut)) for each in times]
        batches = [
            _part(events, start, end, cut > last)
            for events, start, end in zip(streams, done, ends, strict=True)
        ]
        model.feed(batches, min(cut, last))
        while model.housekeep():
            pass
        progress(sum(ends) - sum(done))
        done = ends
        if on_step and cut in steps and cut <= last:
            on_step(model)
    model.look(last + 1, final=True)
    if on_step:
        on_step(model)
    return model


class Audited(Model):
    def windows(self) -> dict[str, list[Run]]:
        return {"all": [Run(DAY, 0, DAY)]}


def audit(config: ModelConfig, events: Events, name: str = "audit") -> Model:
    """One window, named `all`, over a table whose rows carry their labels. Times are ignored."""
    config = without_joint_drift(config).model_copy(update={"reference": ReferenceConfig()})
    model = in_memory(name, config, kind=Audited)
    timeless = replace(
        events, frame=events.frame.with_columns(time=pl.lit(0, pl.Int64), arrived=pl.lit(0, pl.Int64))
    )
    rows, unknown = table_rows(timeless, config, model.codebook, versions=False)
    model.state.intake.count([timeless], unknown, 0)
    model.reference.take_bins(rows)
    # The others only serve estimates, which need a reference.
    parts = [it for it in model.tallies.whole() if it.sheet.name != "scores" and it.sheet.pace != Pace.DAYS]
    for start in range(0, len(rows), BATCH):
        some = rows.take(np.arange(start, min(start + BATCH, len(rows))))
        model.tallies.add(Changes.adding(some), parts)
    model.look(DAY, final=True)
    return model


def _timed(predictions: Events, labels: Events | None) -> list[Events]:
    """Give times to events that have none: predictions by their row, labels by their prediction."""
    frame = predictions.frame
    if not frame["timed"].any():
        spaced = pl.int_range(pl.len(), dtype=pl.Int64) * ROW_SPACING
        predictions = replace(predictions, frame=frame.with_columns(time=spaced, arrived=spaced))
    if labels is None:
        return [predictions]
    if not labels.frame["timed"].any():
        made = predictions.frame.group_by("id").agg(pl.col("time").min())
        joined = labels.frame.drop("time").join(made, on="id", how="left", maintain_order="left")
        # Of two labels for one id, the later row wins.
        time = pl.col("time").fill_null(made["time"].max() or 0)
        later = pl.int_range(pl.len()).over("id") if joined["id"].is_duplicated().any() else 0
        labels = replace(labels, frame=joined.with_columns(time=time + later, arrived=time))
    return [predictions, labels]


def _in_order(streams: list[Events]) -> list[Events]:
    return [replace(events, frame=events.frame.sort("arrived", maintain_order=True)) for events in streams]


def _number_ids(streams: list[Events]) -> int:
    """Replace ids by numbers in order of appearance, and say how many there are."""
    columns = [
        (events, name) for events in streams for name in ("id", "twin") if name in events.frame.columns
    ]
    ids = pl.concat([events.frame[name].alias("id") for events, name in columns]).to_frame().with_row_index()
    numbers = ids.select(
        pl.when(pl.col("id").is_not_null()).then(pl.col("index").first().over("id"))
    ).to_series()
    start = 0
    for events, name in columns:
        events.frame = events.frame.with_columns(numbers.slice(start, events.frame.height).alias(name))
        start += events.frame.height
    return len(numbers)


def _part(events: Events, start: int, end: int, last: bool) -> Events:
    """Some rows, with their share of the rejections, which have no time of their own."""
    size = max(events.frame.height, 1)

    def share(counts: Counter[str]) -> Counter[str]:
        return +Counter(
            {key: (n if last else n * end // size) - n * start // size for key, n in counts.items()}
        )

    return Events(
        events.stream,
        events.frame.slice(start, end - start),
        share(events.rejected),
        share(events.bad_values),
    )
