"""Time and offsets, against a scripted source."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from monitor.config.model import ModelConfig
from monitor.daemon import intake as intake_module
from monitor.daemon.intake import Intake
from monitor.daemon.routes import Route
from monitor.decode.decoder import Decoder
from monitor.kafka import Batch, Gap, Partition, PartitionStatus, Polled, Status
from monitor.times import DAY, HOUR, MINUTE

NOW = 1_800_000_000_000
PAST = NOW - 30 * DAY
CONFIG = ModelConfig(groups=["sex"], features={"x": {"type": "numeric"}})
P0, P1, L0, OTHER = Partition("p", 0), Partition("p", 1), Partition("l", 0), Partition("other", 0)


class Clock:
    step, speed = 0, 1
    time = NOW

    def now(self):
        return self.time

    def witness(self, record_time):
        pass


class Broker:
    """Each partition delivers `speeds` records a poll."""

    def __init__(self, logs, speeds=None, checkpoint=None):
        self.logs, self.speeds, self.clock = logs, speeds or {}, Clock()
        self.at = {p: checkpoint[p.topic]["offsets"][str(p.number)] if checkpoint else 0 for p in logs}
        self.paused, self.read_through, self.gaps, self.missing, self.down = set(), {}, [], [], False

    def poll(self, timeout, enough):
        batches = []
        for p, log in () if self.down else self.logs.items():
            records = [] if p in self.paused else log[self.at[p] :][: self.speeds.get(p, 100)]
            if records:
                values, times = zip(*records, strict=True)
                offsets = self.at[p] + np.arange(len(records))
                batches.append(Batch(p, list(values), [None] * len(values), np.array(times), offsets, None))
                self.at[p] += len(records)
            if self.at[p] == len(log):
                self.read_through[p] = self.clock.time
        gaps, self.gaps = self.gaps, []
        return Polled(batches, gaps)

    def status(self):
        def of(p):
            lag = None if self.down else len(self.logs[p]) - self.at[p]
            state = "unknown" if self.down else "behind" if lag else "caught_up"
            return PartitionStatus(state, lag, self.read_through.get(p), p in self.paused)

        return Status("down" if self.down else None, self.missing, {p: of(p) for p in self.logs})

    def checkpoint(self):
        offsets = lambda topic: {str(p.number): at for p, at in self.at.items() if p.topic == topic}  # noqa: E731
        return {p.topic: {"id": None, "offsets": offsets(p.topic)} for p in self.at}

    def pause(self, partitions):
        self.paused.update(partitions)

    def resume(self):
        self.paused = set()


def events(name, times, recorded=None, **fields):
    body = {"score": 0.5, "label": 1} | fields
    return [
        (json.dumps({"id": f"{name}{n}", "timestamp": time} | body).encode(), recorded or time)
        for n, time in enumerate(times)
    ]


def minutes(count, step=1):
    return range(PAST, PAST + count * step * MINUTE, step * MINUTE)


class Run:
    def __init__(self, broker, time=0):
        routes = {
            "p": [Route("a", Decoder("a", CONFIG, "predictions"))],
            "l": [Route("a", Decoder("a", CONFIG, "labels"))],
            "other": [Route("b", Decoder("b", CONFIG, "predictions"))],
        }
        self.intake = Intake(broker, routes, broker.clock, {"a": time, "b": 0})
        self.lane, self.other_lane = self.intake.lanes
        self.ids, self.wrong, self.late, self.sizes, self.most_held = [], Counter(), 0, [], 0

    def steps(self, count):
        for _ in range(count):
            before = self.lane.time
            self.intake.poll()
            for _, released in self.intake.release():
                self.sizes.append(sum(part.events.read for part in released))
                for _, part, _ in released:
                    self.ids += part.frame["id"].to_list()
                    self.wrong += part.rejected + part.bad_values
                    self.late += (part.frame["time"] < before).sum()
            assert before <= self.lane.time <= self.intake.source.clock.time
            self.most_held = max(self.most_held, sum(queue.size for queue in self.lane.queues.values()))
        return self


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(intake_module, "BATCH", 300)


def test_a_backlog_is_fed_in_time_order_in_bounded_memory_and_then_time_follows_the_clock():
    logs = {P0: events("a", minutes(3000)), P1: events("b", minutes(300, 10)), L0: events("c", minutes(3000))}
    run = Run(Broker(logs, {P0: 400, P1: 50, L0: 60})).steps(10)
    assert run.lane.catching_up
    assert PAST + 590 * MINUTE < run.lane.time < PAST + 600 * MINUTE
    run.steps(60)
    assert len(run.ids) == len(set(run.ids)) == 6300
    assert (run.late, run.lane.time, run.lane.catching_up) == (0, NOW, False)
    assert max(run.sizes) <= 300
    assert run.most_held < 700


def test_time_follows_the_events_own_timestamps_in_a_topic_that_was_filled_just_now():
    run = Run(Broker({P0: events("a", minutes(1000), recorded=NOW), L0: []})).steps(3)
    assert PAST < run.lane.time < PAST + 300 * MINUTE


@pytest.mark.parametrize("place", [50, 99])
def test_one_late_timestamp_neither_moves_time_nor_blocks_its_partition(place):
    times = list(minutes(1000))
    times[place] = NOW
    run = Run(Broker({P0: events("a", times), L0: []})).steps(3)
    assert run.lane.time < PAST + 300 * MINUTE
    assert len(run.ids) > 290


@pytest.mark.parametrize("seed", range(3))
def test_restarting_from_any_checkpoint_counts_each_record_once(seed):
    luck = random.Random(seed)
    logs = {p: events(str(p), [t + luck.randrange(HOUR) for t in minutes(600)]) for p in (P0, P1, L0)}
    for place in luck.sample(range(600), 30):
        logs[P0][place] = (b"{", PAST)
        logs[P1][place] = events(f"bad{place}", [PAST + place * MINUTE], x="text")[0]
    ids, wrong, checkpoint, time = [], Counter(), None, 0
    while time < NOW:
        run = Run(Broker(logs, {p: luck.randrange(20, 200) for p in logs}, checkpoint), time)
        run.steps(luck.randrange(1, 4))
        ids, wrong, checkpoint, time = (
            ids + run.ids,
            wrong + run.wrong,
            run.intake.checkpoint(),
            run.lane.time,
        )
    assert len(ids) == len(set(ids)) == 1770
    assert wrong == {"not_json": 30, "feature:x": 30}


def test_time_stands_still_while_the_broker_is_away():
    broker = Broker({P0: events("a", [NOW]), L0: []})
    run = Run(broker).steps(2)
    broker.down, broker.clock.time = True, NOW + DAY
    broker.logs[P0] += events("b", range(NOW + MINUTE, NOW + DAY, MINUTE))
    assert (run.steps(3).lane.time, run.lane.catching_up) == (NOW, False)
    broker.down = False
    assert run.steps(1).lane.catching_up
    assert (run.steps(20).lane.time, run.late, len(run.ids)) == (NOW + DAY, 0, 1440)


def test_time_waits_for_the_first_record_and_not_for_a_missing_topic():
    broker = Broker({P0: []})
    broker.missing = ["l"]
    run = Run(broker).steps(2)
    assert (run.lane.time, run.lane.catching_up) == (0, False)
    broker.logs[P0] += events("a", minutes(5))
    assert (run.steps(1).lane.time, len(run.ids)) == (NOW, 5)


def test_one_models_backlog_does_not_hold_up_another():
    run = Run(Broker({P0: events("a", minutes(1000)), L0: [], OTHER: events("b", [NOW])})).steps(1)
    assert (run.lane.catching_up, run.other_lane.time) == (True, NOW)


def test_records_held_from_a_topic_that_is_made_again_are_still_counted():
    broker = Broker({P0: events("a", minutes(1000)), L0: events("b", [NOW - HOUR] * 5)})
    run = Run(broker).steps(1)
    assert "b0" not in run.ids
    broker.logs[L0], broker.at[L0], broker.gaps = [], 0, [Gap(L0, "recreated", 5, 0)]
    assert "b4" in run.steps(1).ids
    assert run.intake.checkpoint()["l"]["offsets"] == {"0": 0}
