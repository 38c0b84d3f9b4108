"""Rows dated far after the rest of their file. One of them would leave every window empty."""

import numpy as np
import polars as pl

from monitor.arrays import Ints
from monitor.config.model import ModelConfig
from monitor.decode.events import Events
from monitor.times import END_OF_TIME, YEAR

FEW = 0.01
# After a gap this long, any minority is stray: placeholders such as 2099-12-31 come in numbers.
UNMISTAKABLE = 10 * YEAR


def drop_strays(events: Events, config: ModelConfig, *, need_times: bool) -> None:
    """Without `need_times` such a row is kept, and loses only its time.

    No clock is asked, so that a file gives the same result on any day.
    """
    frame = events.frame
    # A label may rightly come alone, as late as the horizon.
    least = YEAR if events.stream == "predictions" else max(YEAR, config.labels.horizon)
    stray = frame["time"] >= first_stray(frame["time"].filter(frame["timed"]).to_numpy(), least)
    if not stray.any():
        return
    if need_times:
        events.frame = frame.filter(~stray)
        events.rejected["stray_time"] += int(stray.sum())
    else:
        time = frame["time"].set(stray, 0)
        events.frame = frame.with_columns(time=time, arrived=time, timed=pl.col("timed") & ~stray)


def first_stray(times: Ints, least_gap: int) -> int:
    """Strays follow a gap longer than `least_gap`, and than the span of the rows before it.

    That span is measured from the median, so that a row dated 1970 cannot stretch it.

    >>> first_stray(np.array([0, 100, 101, 102, 150]), 10)
    150
    """
    if not times.size or np.ptp(times) <= least_gap:
        return END_OF_TIME
    later = np.sort(times)[(times.size - 1) // 2 :]
    gaps, after = np.diff(later), np.arange(later.size - 1, 0, -1)
    apart = gaps > np.maximum(least_gap, 2 * (later[:-1] - later[0]))
    few = (after <= max(1, FEW * times.size)) | (gaps > UNMISTAKABLE)
    return int(later[1:][apart & few & (2 * after < times.size)].min(initial=END_OF_TIME))
