"""Thirty simulated days through the broker, with a label horizon of one day."""

import re
import sys
from pathlib import Path

import polars as pl
import pytest

from monitor.config.events import Topics
from monitor.config.kafka import KafkaConfig
from monitor.simulate.population import model_config
from monitor.simulate.topics import send
from monitor.simulate.workload import Playback, Workload
from monitor.times import DAY, HOUR, SECOND
from tests.daemon.traffic import now

DAYS, PER_DAY = 30, 50_000


def resident_bytes(pid):
    return 1024 * int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_and_disk_level_off(kafka, topics, config, gapwatch):
    start = now() - DAYS * DAY - 2 * HOUR
    workload = Workload(0, PER_DAY, start, label_delay=HOUR, label_share=0.3, version_every=3 * DAY)
    broker = KafkaConfig(bootstrap_servers=kafka.bootstrap_servers, client="librdkafka")
    sent = send(broker, Topics(**topics), Playback(workload, DAYS * PER_DAY).batches(), workload.seed)
    model = model_config(labels={"horizon": "1d"}, reference={"span": "1d"}, limits={"versions": 2})
    daemon, readings = gapwatch(config(**model) | {"evaluate_every": "3s"}), []

    def finished(metrics):
        day = (metrics.total("event_time_seconds") * SECOND - start) / DAY
        sizes = metrics.total("state_size_bytes"), metrics.total("join_waiting")
        readings.append((int(min(day, DAYS - 1) // 10), resident_bytes(daemon.process.pid), *sizes))
        return metrics.total("events_total") == sent and metrics.total("join_waiting") < PER_DAY

    metrics = daemon.wait_for(finished, timeout=1800, interval=2)
    predictions, labels = DAYS * PER_DAY, sent - DAYS * PER_DAY
    assert metrics.total("labels_matched_total") == labels
    assert metrics.total("join_waiting") + metrics.total("join_expired_total") == predictions - labels

    table = pl.DataFrame(readings, ["third", "memory", "disk", "waiting"], orient="row")
    peaks = table.filter(pl.col("third") >= 0).group_by("third").max().sort("third")
    print(peaks)
    _, middle, last = peaks.rows(named=True)
    # Growth in step with the stream would make the last third's peaks 1.5 times those of the middle.
    assert last["memory"] < 1.15 * middle["memory"]
    assert last["disk"] < 1.25 * middle["disk"]
    assert peaks["waiting"].max() < 2 * PER_DAY
