"""The estimates of `validate`, against the real engine on a real store."""

import pytest

from monitor.config import sizing
from monitor.config.model import ModelConfig
from monitor.engine import engine, keeper
from monitor.export.exposition import render
from monitor.simulate.population import model_config
from monitor.simulate.workload import Playback, Workload, as_events
from monitor.state.rocks import RocksStore
from monitor.tally import pages
from monitor.times import DAY, MINUTE


def test_the_mirrored_constants_are_the_engines():
    assert (sizing.DISK_PER_RECORD, sizing.CACHE_MEMORY) == (keeper.DISK_PER_RECORD, pages.CACHE_BYTES)


@pytest.mark.parametrize("change", [{}, {"features": {}, "windows": ["1d"], "limits": {"depth": 1}}])
def test_series_and_disk_are_near_a_real_runs(tmp_path, change):
    workload, days = Workload(per_day=20_000, label_delay=MINUTE), 4
    workload.reference(10_000).write_parquet(tmp_path / "reference.parquet")
    config = ModelConfig(**model_config(reference={"path": tmp_path / "reference.parquet"}, **change))
    store = RocksStore(tmp_path / "state")
    real, playback = engine.Engine({"m": config}, store), Playback(workload)
    for day in range(1, days + 1):
        until = workload.start + day * DAY
        predictions, labels = playback.until(until)
        real.models["m"].feed([as_events(predictions), as_events(labels, "labels")], until)
        while real.housekeep(10**10):
            pass
        real.commit(None)
    series = sum(not line.startswith(b"#") for line in render(real.evaluate()).splitlines())
    for table in (store.rows, store.meta):
        table.family.flush()
    at_first = store.size()
    for table in (store.rows, store.meta):
        table.family.compact_range(None, None)
    disk = store.rows.size() + store.meta.size()
    store.close()

    expected = sizing.needs(config, {"sex": 2, "race": 5}, workload.per_day, days * DAY)
    assert expected.series == pytest.approx(series, rel=0.25)
    assert disk < expected.join_disk + expected.tally_disk < 2.5 * disk
    assert at_first < expected.join_disk + expected.tally_disk + sizing.WORKING_DISK
