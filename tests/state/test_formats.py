"""The state of each format opens, and goes on as if this release had written it."""

import tarfile

import pytest

from monitor.simulate.workload import MONDAY
from monitor.state.rocks import FORMAT_VERSION
from monitor.times import DAY
from tests.state.fixture import STORED_AT, archive, run


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_state_goes_on_to_the_numbers_of_an_unbroken_run(version, tmp_path):
    with tarfile.open(archive(version)) as tar:
        tar.extractall(tmp_path / "stored", filter="data")
    stored = run(tmp_path / "stored", STORED_AT, STORED_AT)
    assert stored.total("join_waiting", stream="predictions") > 50
    assert stored.find("finding", kind="feature_drift", subject="debt")

    resumed = run(tmp_path / "stored", STORED_AT, STORED_AT + DAY)
    unbroken = run(tmp_path / "new", MONDAY, STORED_AT + DAY)
    assert resumed.total("evaluation_success") == 1
    for name in ("events_total", "labels_matched_total", "join_waiting", "window_predictions", "confusion"):
        assert resumed.find(name) == unbroken.find(name) != []
    assert resumed.find("drift", column="debt") == unbroken.find("drift", column="debt") != []
