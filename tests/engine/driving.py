"""Drives the engine with plain dicts, and reads its samples back."""

import polars as pl

from monitor.config.model import ModelConfig
from monitor.decode.table import decode_table
from monitor.engine.engine import Engine
from monitor.state.store import MemoryStore

T0 = 1_767_571_200_000  # a Monday, at midnight


def config(**settings):
    return ModelConfig(**{"groups": {"sex": {}}} | settings)


def events(model_config, stream, rows):
    table = (
        rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None, strict=False)
    )
    return decode_table(table, model_config, stream)


class Metrics:
    """Values by name and labels. Labels that a query leaves out default to `all`."""

    def __init__(self, samples):
        self.series = [(each.metric.name, labels, value) for each in samples for labels, value in each]

    def select(self, name, **labels):
        return [
            (found, value)
            for metric, found, value in self.series
            if metric == f"gapwatch_{name}" and labels.items() <= found.items()
        ]

    def __call__(self, name, **labels):
        found = [
            value
            for theirs, value in self.select(name, **labels)
            if all(theirs.get(key, "all") == "all" for key in ("version", "group") if key not in labels)
        ]
        assert len(found) <= 1, f"{name} {labels} matches {len(found)} series"
        return found[0] if found else None

    def confusion(self, **labels):
        return [self("confusion", outcome=outcome, **labels) for outcome in ("tn", "fp", "fn", "tp")]

    def table(self, without=()):
        names = {f"gapwatch_{name}" for name in without}
        return {
            (name, *sorted(labels.items())): value for name, labels, value in self.series if name not in names
        }


class Driver:
    def __init__(self, model_config=None, store=None, **options):
        self.store = store or MemoryStore()
        self.open(model_config or config(windows=["1d"]), **options)

    def open(self, model_config, **options):
        self.config = model_config
        self.engine = Engine({"m": model_config}, self.store, **options)
        self.model = self.engine.models["m"]

    def restart(self, model_config=None):
        self.engine.commit(None)
        self.open(model_config or self.config)

    def feed(self, predictions=(), labels=(), until=None):
        streams = (("predictions", predictions), ("labels", labels))
        batches = [events(self.config, stream, rows) for stream, rows in streams if len(rows)]
        times = [batch.frame["time"].max() for batch in batches if batch.frame.height]
        self.model.feed(batches, max(times, default=0) if until is None else until)
        return self

    def housekeep(self, max_size=10**12):
        while self.engine.housekeep(max_size):
            pass

    def metrics(self):
        metrics = Metrics(self.engine.evaluate())
        assert metrics("evaluation_success") == 1
        return metrics
