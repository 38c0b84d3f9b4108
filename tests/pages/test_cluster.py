"""The status page of a cluster's worker. tests/cluster/test_monitoring.py reads that of real ones."""

import pytest

from monitor.catalogue import Samples
from monitor.cluster import health
from monitor.cluster.replica import JudgeState
from monitor.daemon.health import CATCHING_UP, DELAY, LAG, REACHABLE
from monitor.times import MINUTE
from tests.pages.site import block, day, overflows, rows, simulated, visit

NOW = day(1)
MODEL = {"model": "credit"}


def worker(ages=(0, 0, 0, 0), running=(), models=("credit",), incomplete=(), *, is_judge=False):
    """`ages` are the minutes since each shard's report."""
    heard = {shard: NOW - age * MINUTE for shard, age in enumerate(ages)}
    state = JudgeState(heard=heard, incomplete=set(incomplete))
    return [
        *health.of_cluster(state, 4, models, NOW),
        *health.of_worker(dict(running), is_judge=is_judge, is_superseded=False),
    ]


@pytest.fixture
def running(monitor):
    return monitor(credit=simulated(topics={"predictions": "scores"})).feed(rows(0, 0.5))


def test_it_names_the_workers_shards_and_whose_lag_it_shows(running, page):
    lag = Samples(LAG, 7, {"topic": "scores", "partition": "0"}), Samples(DELAY, 90, MODEL)
    samples = *worker(running={2: True, 0: True, 3: False}, is_judge=True), *lag
    page.set_viewport_size({"width": 360, "height": 800})
    text = visit(page, running.serve(*samples) + "/")
    assert (
        "A cluster of 4 shards. This worker runs shards 0 and 2; it is restoring shard 3; it is the judge."
        in text
    )
    assert overflows(page) == []

    def tiles(status):
        return {tile["title"]: tile["value"] for tile in block(status, "pipeline", "")["tiles"]}.items()

    status, alone = running.status("/", *samples), running.status("/", *lag)
    assert (status["state"], status["cluster"]["running"], alone["cluster"]) == ("ok", [0, 2], None)
    assert {"Lag of scores, this worker's part": 7, "Behind the clock": 90}.items() <= tiles(status)
    assert ("Lag of scores", 7) in tiles(alone)


def test_it_names_the_missing_shards(running):
    status = running.status("/", *worker(ages=(0, 2, 0, 1)))
    assert status["state"] == "impaired"
    assert status["problems"] == [
        "Not every shard of the cluster reports, so time stands still. Missing: shards 1 and 3."
    ]


@pytest.mark.parametrize(
    ("ages", "says"), [((), "no news of the cluster yet"), ((9,) * 4, "numbers are old")]
)
def test_a_worker_without_news_does_not_speak_for_the_cluster(running, ages, says):
    status = running.status("/", *worker(ages), Samples(CATCHING_UP, 1, MODEL), Samples(REACHABLE, 0))
    assert (status["state"], status["headline"]) == ("impaired", "This worker is not up to date")
    assert says in status["problems"][0]
    assert status["problems"][1:] == ["This worker has no answer from the Kafka brokers."]


@pytest.mark.parametrize(
    ("samples", "says"),
    [
        (worker(incomplete=["credit"]), "until the shards have sent"),
        ([*worker(models=()), Samples(CATCHING_UP, 1, MODEL)], "no copy of the cluster's numbers"),
    ],
    ids=["retallying", "no copy"],
)
def test_a_model_without_statistics_yet_has_not_failed(running, monkeypatch, samples, says):
    monkeypatch.setattr(running.engine, "evaluate", lambda: [*running.engine.models["credit"].health()])
    status = running.status("/", *samples)
    [problem], [model] = status["problems"], status["models"]
    assert says in problem
    assert (model["state"], model["says"]) == ("impaired", "No statistics yet")
