"""What joins what, and what becomes of the rest."""

import pytest

from monitor.ledger.ledger import MAX_RECORDS_PER_ID
from monitor.state.rocks import RocksStore, StateInUse
from monitor.times import DAY, HOUR, MINUTE, YEAR
from tests.engine.driving import T0, Driver, config


def prediction(name, time=T0, **fields):
    return {"id": name, "timestamp": time, "score": 0.9, "sex": "f"} | fields


def label(name, value, time=T0 + 1, **fields):
    return {"id": name, "timestamp": time, "label": value} | fields


def test_a_label_joins_once_after_a_restart_three_days_later(tmp_path):
    store = RocksStore(tmp_path)
    driver = Driver(store=store).feed([prediction("a")])
    driver.engine.commit({"offset": 1})
    driver.feed([prediction("never committed")])
    store.close()

    store = RocksStore(tmp_path)
    driver = Driver(store=store)
    assert driver.engine.checkpoint == {"offset": 1}
    assert driver.metrics()("join_waiting", stream="predictions") == 1
    late = [label("a", 1, T0 + 3 * DAY)]
    metrics = driver.feed(labels=late).feed(labels=late).metrics()
    assert metrics.confusion() == [0, 0, 0, 1]
    assert (metrics("labels_matched_total"), metrics("repeated_events_total")) == (1, 1)
    assert metrics("label_delay_seconds", statistic="mean") == 3 * DAY / 1000
    assert metrics("window_predictions") == 0
    store.close()


def test_a_second_writer_is_refused(tmp_path):
    store = RocksStore(tmp_path)
    with pytest.raises(StateInUse, match="Another gapwatch"):
        RocksStore(tmp_path)
    store.close()


def test_a_label_may_come_first_or_years_late():
    driver = Driver().feed(labels=[label("early", 0, T0 - HOUR)])
    assert driver.metrics()("join_waiting", stream="labels") == 1
    metrics = driver.feed([prediction("early"), prediction("late")]).metrics()
    assert (metrics.confusion(), metrics("join_waiting", stream="labels")) == ([0, 1, 0, 0], 0)
    driver.feed(until=T0 + 2 * YEAR).housekeep()
    assert driver.feed(labels=[label("late", 1, T0 + 2 * YEAR)]).metrics().confusion() == [0, 0, 0, 1]


def test_a_later_label_corrects_and_an_earlier_one_does_not():
    driver = Driver().feed([prediction("a")], [label("a", 1, T0 + 10)])
    assert driver.feed(labels=[label("a", 0, T0 + 20)]).metrics().confusion() == [0, 1, 0, 0]
    assert driver.feed(labels=[label("a", 1, T0 + 15)]).metrics().confusion() == [0, 1, 0, 0]


def test_what_is_unmatched_at_the_horizon_expires_and_is_counted():
    driver = Driver(config(labels={"horizon": "1h"}, windows=["1d"]))
    driver.feed([prediction(name) for name in "abc"], [label("a", 1), label("nobody", 1)])
    driver.feed([prediction("young", T0 + 50 * MINUTE)], until=T0 + 70 * MINUTE).housekeep()
    metrics = driver.feed(
        labels=[label("b", 1, T0 + 70 * MINUTE), label("young", 0, T0 + 70 * MINUTE)]
    ).metrics()
    expired = [
        metrics("join_expired_total", stream=each, reason="horizon") for each in ("predictions", "labels")
    ]
    assert expired == [2, 1]
    assert (metrics.confusion(), metrics("window_predictions")) == ([0, 1, 0, 1], 4)
    assert [metrics("join_waiting", stream=each) for each in ("predictions", "labels")] == [0, 1]


def test_the_disk_budget_expires_the_oldest():
    driver = Driver().feed([prediction(str(number), T0 + number) for number in range(5000)])
    driver.housekeep(max_size=300_000)
    metrics = driver.feed(labels=[label("0", 1, T0 + 9000), label("4999", 0, T0 + 9000)]).metrics()
    assert metrics("join_expired_total", stream="predictions", reason="disk_budget") == 2000
    assert (metrics.confusion(), metrics("window_predictions")) == ([0, 1, 0, 0], 5000)


def test_an_id_that_is_always_the_same_stays_bounded():
    driver = Driver().feed([prediction("same", T0 + number) for number in range(MAX_RECORDS_PER_ID + 500)])
    metrics = driver.metrics()
    assert metrics("window_predictions") == MAX_RECORDS_PER_ID + 500
    assert metrics("join_expired_total", stream="predictions", reason="reused_id") == 500


def test_the_stalest_version_gives_way_and_its_late_labels_count_in_all():
    driver = Driver(config(limits={"versions": 2}, windows=["1d"]))
    for number in range(3):
        driver.feed([prediction(str(number), T0 + number * HOUR, version=f"v{number}")])
    metrics = driver.feed(labels=[label("0", 1, T0 + 3 * HOUR), label("2", 1, T0 + 3 * HOUR)]).metrics()
    assert {labels["version"] for labels, _ in metrics.select("confusion")} == {"all", "v1", "v2"}
    assert (metrics.confusion(), metrics.confusion(version="v2")) == ([0, 0, 0, 2], [0, 0, 0, 1])
    idle = driver.feed([prediction("3", T0 + 3 * DAY, version="v2")]).metrics()
    assert {labels["version"] for labels, _ in idle.select("confusion")} == {"all", "v2"}


def test_a_flood_of_versions_does_not_displace_those_that_serve():
    driver = Driver().feed([prediction("real", version="v1")])
    metrics = driver.feed([prediction(str(n), T0 + n, version=f"junk{n}") for n in range(500)]).metrics()
    assert (metrics("window_predictions"), metrics("window_predictions", version="v1")) == (501, 1)
    assert len(metrics.select("window_predictions", group="all")) == 5


def test_attributes_may_come_with_the_label():
    driver = Driver().feed([prediction("a", sex=None)])
    assert driver.metrics()("window_predictions", group="unknown") == 1
    metrics = driver.feed(labels=[label("a", 1, sex="m")]).metrics()
    assert [metrics("window_predictions", group=group) for group in ("unknown", "m")] == [0, 1]
    assert metrics.confusion(group="m") == [0, 0, 0, 1]


def test_a_sample_joins_a_stable_share_and_counts_every_prediction():
    names = [str(number) for number in range(4000)]
    driver = Driver(config(labels={"sample": 0.25}, windows=["1d"])).feed(
        [prediction(name) for name in names]
    )
    waiting = driver.metrics()("join_waiting", stream="predictions")
    driver.restart()
    metrics = driver.feed(labels=[label(name, 1) for name in names]).metrics()
    assert 850 < waiting < 1150
    assert (metrics("window_predictions"), metrics.confusion()) == (4000, [0, 0, 0, waiting])
    assert metrics("join_waiting", stream="labels") == 0
