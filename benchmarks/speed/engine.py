"""gapwatch's side of the rows that need no command: the engine on RocksDB, fed as the daemon feeds it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.timing import Stopwatch, median, timed
from monitor.config.model import ModelConfig
from monitor.daemon.daemon import COMMIT_SECONDS
from monitor.daemon.intake import BATCH
from monitor.decode.events import Events
from monitor.decode.table import decode_table
from monitor.engine.engine import Engine
from monitor.engine.reference import table_rows
from monitor.export.exposition import render
from monitor.files.read import read_events
from monitor.ledger.records import Changes
from monitor.simulate.population import MODEL, model_config
from monitor.simulate.serialise import with_ids
from monitor.simulate.workload import Workload, as_events
from monitor.state.rocks import RocksStore
from monitor.times import DAY, SECOND

ROOM = 1 << 50  # no disk budget


class Rig:
    """`watch` covers feeding, housekeeping and commits, and not the making of events."""

    def __init__(self, folder, reference, models=(MODEL,), **settings):
        self.config = ModelConfig(**model_config(reference={"path": reference}, **settings))
        self.store = RocksStore(Path(folder, "state"))
        self.engine = Engine(dict.fromkeys(models, self.config), self.store)
        self.watch, self._committed = Stopwatch(), 0.0
        self.evaluate()  # as the daemon does when it starts

    def feed(self, batches, until):
        for model in self.engine.models.values():
            with self.watch:
                model.feed(batches, until)
            if self.store.wants_commit or self.watch.wall - self._committed >= COMMIT_SECONDS:
                self.commit()

    def feed_rows(self, rows, stream="predictions"):
        """Simulated rows, with UUIDs as ids."""
        for part in rows.iter_slices(BATCH):
            self.feed([decode_table(with_ids(part, 0), self.config, stream)], part["time"].max())

    def commit(self):
        with self.watch:
            self.engine.housekeep(ROOM)
            self.engine.commit(None)
        self._committed = self.watch.wall

    def evaluate(self):
        samples = self.engine.evaluate()
        assert total(samples, "evaluation_success") == len(self.engine.models)
        return samples

    def evaluations(self, next_rows):
        """Time evaluations as the daemon meets them: each after 15 s more of events."""
        results = []
        for _ in range(5):
            now = next(iter(self.engine.models.values())).now + 1
            self.feed_rows(next_rows(now, now + 15 * SECOND))
            with Stopwatch() as watch:
                samples = self.engine.evaluate()
            results.append(watch.result())
        return median(results) | {"series": sum(1 for table in samples for _ in table)}

    def count(self, metric, window="7d"):
        return total(self.evaluate(), metric, version="all", attribute="all", window=window)


def total(samples, name, **labels):
    tables = (table for table in samples if table.metric.name == f"gapwatch_{name}")
    return sum(value for table in tables for own, value in table if labels.items() <= own.items())


def feed(folder, reference, predictions, labels=None, **settings):
    rig = Rig(folder, reference, **settings)
    streams = [read_events(predictions, rig.config, "predictions")]
    streams += [read_events(labels, rig.config, "labels")] if labels else []
    times = np.sort(np.concatenate([events.frame["time"].to_numpy() for events in streams]))
    start = 0
    for end in [*times[BATCH::BATCH].tolist(), int(times[-1]) + 1]:
        due = pl.col("time").is_between(start, end, "left")
        rig.feed([Events(events.stream, events.frame.filter(due)) for events in streams], end)
        start = end
    rig.commit()
    if times[-1] - times[0] < 6 * DAY:
        assert rig.count("confusion" if labels else "window_predictions") == streams[-1].read
    return rig.watch.result()


def evaluate(folder, reference, rows, windows, copies=1):
    """The rows span 20 hours. They go straight to the tallies, as evaluation never reads the join."""
    rig, workload = Rig(folder, reference, windows=windows), Workload(per_day=rows * 24 / 20)
    model = rig.engine.models[MODEL]
    for first in range(0, rows, 50_000):
        part = workload.numbered(first, min(first + 50_000, rows))
        joined, _ = table_rows(as_events(part), rig.config, model.codebook, versions=False)
        model.advance(Changes.adding(replace(joined, sign=copies * joined.sign)), part["time"].max())
        rig.commit()
    assert rig.count("confusion", "1d") == copies * rows
    return rig.evaluations(lambda start, end: workload.rows(start, end).drop("label_time"))


def fill(folder, reference, per_day, predictions, **settings):
    """Leave predictions waiting for their labels."""
    rig, workload = Rig(folder, reference, **settings), Workload(per_day=per_day)
    for first in range(0, predictions, 10 * BATCH):
        rig.feed_rows(workload.numbered(first, min(first + 10 * BATCH, predictions)).drop("label"))
    rig.commit()
    return rig.watch.result(disk=rig.store.size(), waiting=rig.engine.models[MODEL].ledger.state.records)


def carry_on(folder, reference, per_day, waiting, predictions):
    """New predictions, and as many labels: for waiting ids at random, or with none waiting, for the new."""
    rig, workload = Rig(folder, reference), Workload(per_day=per_day)
    old = np.random.default_rng(0).choice(waiting, predictions, replace=False) if waiting else None
    for first in range(0, predictions, BATCH):
        rows = workload.numbered(waiting + first, waiting + min(first + BATCH, predictions))
        ids = rows["row"] if old is None else old[first : first + BATCH]
        rig.feed_rows(rows.drop("label"))
        rig.feed_rows(rows.select("label", row=ids, time=pl.max("time")), "labels")
    rig.commit()
    assert total(rig.evaluate(), "labels_matched_total") == predictions
    return rig.watch.result()


def _widened(rows, features=10, cells=None, **_):
    random = np.random.default_rng(rows["row"][0] + 1 if "row" in rows and rows.height else 0)
    columns = {name: random.normal(size=rows.height) for name in _extra(features)}
    if cells:  # 10 by 5, or 10 by 50
        sizes = {"sex": 10, "race": cells // 10}
        columns |= {name: random.integers(size, size=rows.height) for name, size in sizes.items()}
    return rows.with_columns(**columns)


def _extra(features):
    return [f"x{number}" for number in range(features - 10)]


def write_reference(folder, **shape):
    """In a process of its own, so that its memory is not taken for the engine's."""
    _widened(Workload().reference(), **shape).write_parquet(Path(folder, "reference.parquet"))
    return {}


def shaped(folder, per_day, days, features=10, cells=None, models=1):
    """Labelled events for as long as the longest window, with more features, cells or models."""
    workload, reference = Workload(per_day=per_day), Path(folder, "reference.parquet")
    widen = partial(_widened, features=features, cells=cells)
    settings = {
        "features": model_config()["features"] | {name: {"type": "numeric"} for name in _extra(features)},
        "windows": ["1h", "1d", f"{days}d"],
    }
    rig = Rig(folder, reference, [f"model{number}" for number in range(models)], **settings)
    for start in range(workload.start, workload.start + days * DAY, DAY):
        rig.feed_rows(widen(workload.rows(start, start + DAY)))
    rig.commit()
    fed = rig.watch.result(events=int(per_day * days * models))
    # A quiet stream may have no event in 15 s; these follow the others, and come faster.
    later = Workload(per_day=DAY / SECOND, seed=1, start=workload.start - 10_000 * DAY)
    result = rig.evaluations(lambda start, end: widen(later.rows(start, end)))
    samples = rig.evaluate()
    return result | {"fed": fed, "rendering": timed(lambda: render(samples))}
