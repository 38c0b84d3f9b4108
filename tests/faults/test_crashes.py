"""Whenever the process dies, each event counts exactly once."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from monitor.engine.engine import Engine
from monitor.state import folder
from monitor.state.rocks import RocksStore
from tests.daemon.process import Gapwatch
from tests.daemon.traffic import bulk_producer
from tests.faults.lives import life
from tests.services import wait_until

# Each step of the commit, and whether the batch is durable after it.
STEPS = {
    "monitor.daemon.pipeline.Pipeline.poll": False,
    "monitor.daemon.pipeline.Pipeline.feed": False,
    "monitor.tally.pages.Pages.flush": False,
    "monitor.engine.model.Model.save": False,
    "monitor.state.rocks.RocksStore._write": True,
    "monitor.state.rocks.RocksStore.commit": True,
    "monitor.kafka.Reader.commit": True,
}


def committed(state):
    """The events counted, and the records that the offsets have passed."""
    with closing(RocksStore(state, read_only=True)) as store:
        engine = Engine.as_stored(store)
        if not engine.models:
            return 0, 0
        offsets = [
            offset for topic in engine.checkpoint["offsets"].values() for offset in topic["offsets"].values()
        ]
        return sum(engine.models["m"].state.intake.read.values()), sum(offsets)


def test_a_crash_after_each_step_of_the_commit(config, traffic, tmp_path):
    daemon, before = Gapwatch(tmp_path, config(reference={"first": 300})), 0
    for step in ["monitor.kafka.Reader.commit", *STEPS]:  # the first makes a state to crash on
        traffic.send(100)
        with life(daemon, dies_after=step) as process:
            process.join(90)
            assert not process.is_alive(), step
        events, records = committed(tmp_path / "state")
        assert events == records
        assert (events > before) == STEPS[step], step
        before = events
    with daemon:
        traffic.check(daemon)


@pytest.mark.slow
def test_sigkill_at_100_random_moments(kafka, config, traffic, tmp_path):
    daemon, state = Gapwatch(tmp_path, config()), tmp_path / "state"
    luck, done, progress = random.Random(0), threading.Event(), set()

    def flow():
        with bulk_producer(kafka) as producer:
            while not done.wait(0.1):
                traffic.send(30, producer)

    with ThreadPoolExecutor() as threads:
        flowing = threads.submit(flow)
        try:
            for number in range(100):
                before = folder.committed(state)
                with life(daemon):
                    if number % 2:  # however slow the machine, half of the lives get to work
                        wait_until(lambda before=before: folder.committed(state) != before, 90)
                    time.sleep(luck.uniform(0, 1.5))
                if number:
                    events, records = committed(state)
                    assert events == records
                    progress.add(events)
        finally:
            done.set()
        flowing.result()
    with daemon:
        traffic.check(daemon)
    print(f"{traffic.sent.total()} events; {len(progress)} lives committed some")
    assert len(progress) > 20
