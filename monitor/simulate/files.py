"""Writes a simulated stream as files, with a reference and a config to match."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from monitor.simulate.population import MODEL, model_config
from monitor.simulate.serialise import with_ids
from monitor.simulate.workload import Workload


def write_events(
    folder: Path, batches: Iterable[tuple[pl.DataFrame, pl.DataFrame]], seed: int, suffix: str
) -> list[Path]:
    """Write predictions.SUFFIX and labels.SUFFIX."""
    paths = [folder / f"{name}.{suffix}" for name in ("predictions", "labels")]
    if suffix == "parquet":
        for path, frames in zip(paths, zip(*batches, strict=True), strict=True):
            pl.concat(with_ids(rows, seed) for rows in frames).write_parquet(path)
        return paths
    with paths[0].open("wb") as predictions, paths[1].open("wb") as labels:
        for number, batch in enumerate(batches):
            for file, rows in zip((predictions, labels), batch, strict=True):
                if suffix == "csv":
                    with_ids(rows, seed).write_csv(file, include_header=number == 0)
                else:
                    with_ids(rows, seed).write_ndjson(file)
    return paths


def write_config(folder: Path, workload: Workload, topics: dict[str, str], **settings: Any) -> Path:
    """Write reference.csv and config.yaml."""
    workload.reference().write_csv(folder / "reference.csv")
    model = {"topics": topics} | model_config(reference={"path": "reference.csv"})
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(settings | {"models": {MODEL: model}}, sort_keys=False))
    return path
