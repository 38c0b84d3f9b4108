"""A new config never mixes old and new numbers, and never drops a waiting prediction."""

import pytest

from monitor.engine.engine import Engine
from monitor.times import HOUR
from tests.engine.driving import T0, Driver, Metrics, config, events

BASE = {
    "groups": {"sex": {}, "age": {"edges": [30]}},
    "features": {"income": {"type": "numeric"}},
    "reference": {"first": 20, "span": "1s"},
    "windows": ["1d"],
}


def predictions(numbers, start=T0):
    return [
        {
            "id": number,
            "timestamp": start + number * 1000,
            "score": number % 10 / 10,
            "sex": ["f", "F", "female", "m"][number % 4],
            "age": 20 + number % 30,
            "race": "ab"[number % 2],
            "income": number % 7,
            "debt": number % 5,
        }
        for number in numbers
    ]


def labels(numbers):
    return [{"id": number, "timestamp": T0 + HOUR, "label": number % 3 // 2} for number in numbers]


def changed(**settings):
    """Half of the labels come before the change, and half after."""
    driver = Driver(config(**BASE)).feed(predictions(range(100)), labels(range(50)))
    driver.restart(config(**BASE | settings))
    return driver.feed(labels=labels(range(50, 100)))


def of(metrics, *names):
    return {key: value for key, value in metrics.table().items() if key[0].removeprefix("gapwatch_") in names}


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 0.25},
        {"high_score": "negative"},
        {"positive": {"prediction": 1, "label": 0}},
        {"groups": {"sex": {}, "age": {"edges": [25, 40]}}},
        {"groups": {"age": {"edges": [30]}, "sex": {"values": {"f": "female"}}}},
        {"groups": {"sex": {}}},
        {"labels": {"default": {"value": 0, "after": "1m", "decisions": [0]}}},
    ],
    ids=str,
)
def test_the_numbers_are_as_if_the_config_had_always_been_so(settings):
    always = Driver(config(**BASE | settings)).feed(predictions(range(100)), labels(range(100)))
    names = ("window_predictions", "confusion", "gap", "roc_auc", "join_waiting")
    # Which rates can be known is decided at the looks, so both get one after the last labels.
    ours, theirs = (driver.feed(until=T0 + 2 * HOUR).metrics() for driver in (changed(**settings), always))
    assert len(theirs.select("gap")) > 10
    assert of(ours, *names) == pytest.approx(of(theirs, *names))


@pytest.mark.parametrize(
    "settings",
    [
        {"groups": {"sex": {}, "age": {"edges": [25, 40]}}},
        {"groups": {"sex": {"values": {"f": "female"}}, "age": {"edges": [30]}}},
        {"limits": {"depth": 1}},
        {"threshold": 0.25},
    ],
    ids=str,
)
def test_going_back_to_an_earlier_config_counts_everything_once(settings):
    driver = changed(**settings)
    driver.restart(config(**BASE))
    names = ("window_predictions", "confusion")
    assert of(driver.metrics(), *names) == of(changed().metrics(), *names)


def test_an_added_attribute_is_unknown_for_earlier_predictions_and_keeps_all_else():
    before = changed().metrics()
    after = changed(groups=BASE["groups"] | {"race": {}}).metrics()
    names = ("window_predictions", "confusion", "drift")
    assert of(before, *names).items() <= of(after, *names).items()
    assert after.confusion(attribute="race", group="unknown") == after.confusion()


def test_an_attribute_read_from_another_field_does_not_inherit_the_old_values():
    metrics = changed(groups={"sex": {"field": "race"}}).metrics()
    assert {labels["group"] for labels, _ in metrics.select("confusion")} == {"all", "unknown"}


def test_an_added_feature_learns_a_reference_of_its_own():
    driver = changed(features=BASE["features"] | {"debt": {"type": "numeric"}})
    drift = driver.metrics()("drift", column="income", statistic="psi")
    assert drift == changed().metrics()("drift", column="income", statistic="psi")
    assert driver.metrics()("drift", column="debt", statistic="psi") is None
    metrics = driver.feed(predictions(range(100, 200), T0 + HOUR)).metrics()
    assert metrics("drift", column="debt", statistic="psi") == pytest.approx(0)


def test_an_added_window_says_where_it_really_starts():
    metrics = changed(windows=["1d", "2m"]).metrics()
    assert metrics("window_start_timestamp_seconds", window="2m") * 1000 <= T0 + HOUR - 120_000
    assert sum(metrics.confusion(window="2m")) == 100


def test_a_removed_model_disappears_and_finds_its_predictions_when_it_returns():
    driver = Driver(config(**BASE)).feed(predictions(range(100)))
    driver.engine.commit(None)
    other = Engine({"other": config()}, driver.store)
    assert {labels["model"] for _, labels, _ in Metrics(other.evaluate()).series} == {"other"}
    other.housekeep(10**12)
    other.commit(None)
    driver.open(config(**BASE))
    assert sum(driver.feed(labels=labels(range(100))).metrics().confusion()) == 100


def test_changes_are_journalled():
    entries = [
        entry for entry in changed(threshold=0.25).model.journal.entries() if entry["what"] == "config"
    ]
    assert [entry["changed"] for entry in entries] == [{"threshold": 0.25}]


def test_a_reference_from_events_that_a_new_threshold_outdates_is_learnt_again():
    driver = Driver(config(**BASE))
    driver.model.reference.replace(events(driver.config, "predictions", predictions(range(100))), 0, "a span")
    driver.restart(config(**BASE | {"threshold": 0.25}))
    assert driver.metrics()("reference_ready") == 0
    driver.feed(predictions(range(100, 300), T0 + HOUR), until=T0 + 2 * HOUR)
    assert (driver.metrics()("reference_ready"), driver.metrics()("reference_rows")) == (1, 20)
