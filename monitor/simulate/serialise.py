"""Simulated rows as a model server would write them."""

import numpy as np
import polars as pl

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_DIGITS = [place for place in range(36) if place not in (8, 13, 18, 23)]


def with_ids(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Predictions or labels with a UUID and an ISO timestamp in place of `row` and `time`."""
    timestamp = pl.from_epoch("time", "ms").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
    if "twin" in rows.columns:
        originals = _uuids(rows["twin"].fill_null(0), seed)
        rows = rows.with_columns(twin=pl.when(pl.col("twin").is_not_null()).then(originals))
    return rows.select(
        _uuids(rows["row"], seed).alias("id"), timestamp.alias("timestamp"), pl.exclude("row", "time")
    )


def json_lines(events: pl.DataFrame) -> list[bytes]:
    return events.write_ndjson().encode().splitlines()


def _uuids(rows: pl.Series, seed: int) -> pl.Series:
    # SplitMix64 is one-to-one, so ids look random and never collide.
    salt = np.random.default_rng(seed).integers(1 << 63, size=2, dtype=np.uint64)
    state = (rows.to_numpy().astype(np.uint64)[:, None] + salt) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    octets = state.view(np.uint8)
    text = np.full((len(rows), 36), ord("-"), np.uint8)
    text[:, _DIGITS[::2]], text[:, _DIGITS[1::2]] = _HEX[octets >> 4], _HEX[octets & 15]
    return pl.Series(text.view("S36").ravel().tolist(), dtype=pl.Binary).cast(pl.String)
