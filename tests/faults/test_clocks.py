"""The daemon's clock steps, or a producer's is wrong."""

import sys
import time

import pytest

from monitor.times import DAY, SECOND
from tests.daemon.process import EVERYONE
from tests.daemon.traffic import now, predictions


@pytest.mark.slow
@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_clocks_that_are_a_day_wrong(kafka, topics, config, traffic, gapwatch, tmp_path, client):
    def set_clock(ahead):
        (tmp_path / "next").write_text(str(ahead // SECOND))
        (tmp_path / "next").replace(tmp_path / "clock")

    def in_window(metrics, window):
        return metrics.total("window_predictions", window=window, **EVERYONE)

    set_clock(0)
    settings = config()
    settings["kafka"]["client"] = client
    daemon = gapwatch(
        settings, program=[sys.executable, "-m", "tests.faults.wrong_clock", tmp_path / "clock"]
    )
    for step in (DAY, -DAY, 0):
        set_clock(step)
        traffic.send(100)
        daemon.wait_for(lambda it, step=step: abs(it.total("clock_step_seconds") - step / SECOND) < 1)
        metrics = traffic.check(daemon)
        assert in_window(metrics, "1h") == traffic.confusion.total()
        for moment in ("event_time_seconds", "last_evaluation_timestamp_seconds"):
            assert metrics.total(moment) == pytest.approx(time.time(), abs=600)
    assert "system clock stepped" in daemon.log.read_text()

    # Each producer stamps its records too.
    for name, error in (("ahead", DAY), ("behind", -DAY)):
        then = now() + error
        values = predictions([f"{name}{n}" for n in range(50)], timestamp=then)
        kafka.produce(topics["predictions"], values, timestamp_ms=then)
    metrics = daemon.wait_for_events(traffic.sent.total() + 100)
    assert (
        metrics.total("rejected_events_total")
        == metrics.total("rejected_events_total", reason="future_time")
        == 50
    )
    assert (in_window(metrics, "1h"), in_window(metrics, "7d")) == (300, 350)
    assert metrics.total("event_time_seconds") == pytest.approx(time.time(), abs=600)
