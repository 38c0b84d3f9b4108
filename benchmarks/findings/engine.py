"""Runs a stream through the engine's tallies and findings. A column `delay` makes labels late."""

import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from monitor.config.model import ModelConfig
from monitor.engine.offline import in_memory
from monitor.engine.reference import table_rows
from monitor.ledger.records import Changes
from monitor.simulate.population import model_config
from monitor.simulate.workload import MONDAY, as_events


class Run:
    def __init__(self, stream, seed, **config):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "reference.parquet")
            stream.reference(seed).write_parquet(path)
            settings = model_config(reference={"path": path}, windows=["1d"], **stream.config, **config)
            self.model = in_memory("m", ModelConfig(**settings))

    def feed(self, rows, until):
        events = as_events(rows)
        extra = {"prediction": "prediction", "entity": "person", "decision": "final"}
        events.frame = events.frame.with_columns(
            **{role: rows[name].cast(pl.String) for role, name in extra.items() if name in rows}
        )
        if "weight" in rows:
            events.frame = events.frame.with_columns(rows["weight"])
        joined, _ = table_rows(events, self.model.config, self.model.codebook, versions=False)
        if "delay" in rows:
            joined = replace(joined, known=joined.made + rows["delay"].to_numpy())
        self.model.advance(Changes.adding(joined), until)
        self.model.housekeep()

    def opened(self, since=MONDAY):
        entries = self.model.journal.entries(since)
        return [e for e in entries if e.get("state") == "opened" and e["kind"] != "insufficient_data"]
