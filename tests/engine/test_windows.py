"""Windows equal a recomputation from the events, however the events were cut and mixed."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from monitor.state.rocks import RocksStore
from monitor.times import DAY, HOUR, MINUTE
from tests.engine.driving import T0, Driver, config

WINDOWS = {"10m": 10 * MINUTE, "1h": HOUR, "1d": DAY, "7d": 7 * DAY, "90d": 90 * DAY}
CONFIG = config(
    groups={"sex": {"baseline": "m"}, "age": {"edges": [30], "baseline": "<30"}},
    features={"income": {"type": "numeric"}},
    windows=list(WINDOWS),
    reference={"first": 40, "span": "1h"},
)
VERDICTS = ("finding", "finding_info", "finding_opened_timestamp_seconds", "open_findings", "detectable_gap")
END = T0 + 100 * DAY + 37 * MINUTE + 1234


def stream(seed, size=400):
    """Reused ids, two versions, repeats, corrections, early labels and labels without a prediction."""
    random = np.random.default_rng(seed)

    def when():
        return int(END - np.exp(random.uniform(0, np.log(100 * DAY))))

    predictions = [
        {
            "id": f"p{random.integers(size * 3 // 4)}",
            "timestamp": when(),
            "version": str(random.choice(["v1", "v2"])),
            "score": round(random.random(), 3),
            "sex": [None, "f", "f", "m", "m"][random.integers(5)],
            "age": int(random.integers(20, 40)),
            "income": random.normal(),
        }
        for _ in range(size)
    ]
    predictions = list({(p["id"], p["version"], p["timestamp"]): p for p in predictions}.values())
    labels = [
        {"id": f"p{random.integers(size)}", "timestamp": when(), "label": int(random.integers(2))}
        for _ in range(size)
    ]
    return predictions + predictions[::7], labels + labels[::5]


def brute_force(predictions, labels, start):
    """Counts by (version, attribute, group) and then by outcome, or None for predictions."""
    series = defaultdict(dict)
    for each in predictions:
        series[each["id"], each["version"]][each["timestamp"]] = each
    counts = Counter()
    for (name, version), by_time in series.items():
        winners = {}
        for label in (label for label in labels if label["id"] == name):
            earlier = [time for time in by_time if time <= label["timestamp"]]
            time = max(earlier) if earlier else min(by_time)
            winners[time] = max(winners.get(time, (0, 0)), (label["timestamp"], label["label"]))
        for time, each in by_time.items():
            sex, age = each["sex"] or "unknown", "<30" if each["age"] < 30 else ">=30"
            marks = [None] if time >= start else []
            if time in winners and max(time, winners[time][0]) >= start:
                marks.append(["tn", "fp", "fn", "tp"][2 * winners[time][1] + (each["score"] >= 0.5)])
            for slice_ in (("all", "all"), ("sex", sex), ("age", age), ("sex,age", f"{sex},{age}")):
                counts.update((name, *slice_, mark) for name in ("all", version) for mark in marks)
    return counts


def feed_in_order(driver, predictions, labels, size, restart_every=None):
    mixed = sorted([*predictions, *labels], key=lambda event: event["timestamp"])
    for number, start in enumerate(range(0, len(mixed), size)):
        batch = mixed[start : start + size]
        driver.feed([each for each in batch if "score" in each], [each for each in batch if "label" in each])
        driver.housekeep()
        if restart_every and number % restart_every == 0:
            driver.restart()
    return driver.feed(until=END)


@pytest.mark.parametrize("seed", range(4))
def test_windows_equal_brute_force(seed):
    predictions, labels = stream(seed)
    metrics = feed_in_order(Driver(CONFIG), predictions, labels, 90).metrics()
    for window, length in WINDOWS.items():
        start = metrics("window_start_timestamp_seconds", window=window) * 1000
        assert 0 <= END - length - start <= 0.02 * length
        found = Counter(
            {
                (each["version"], each["attribute"], each["group"], each.get("outcome")): value
                for name in ("window_predictions", "confusion")
                for each, value in metrics.select(name, window=window)
            }
        )
        assert +found == brute_force(predictions, labels, start)
        assert min(found.values()) >= 0


@pytest.mark.parametrize("seed", range(2))
def test_batch_size_and_restarts_change_nothing(seed, tmp_path):
    predictions, labels = stream(seed, 100)
    whole = feed_in_order(Driver(CONFIG), predictions, labels, 10_000).metrics().table()
    assert any(key[0] == "gapwatch_drift" for key in whole)
    assert feed_in_order(Driver(CONFIG), predictions, labels, 1).metrics().table() == whole
    store = RocksStore(tmp_path)
    assert feed_in_order(Driver(CONFIG, store), predictions, labels, 13, 2).metrics().table() == whole
    store.close()


@pytest.mark.parametrize("seed", range(3))
def test_interleaving_changes_nothing(seed):
    predictions, labels = stream(seed)
    in_order = feed_in_order(Driver(CONFIG), predictions, labels, 10_000).metrics()
    mixed = [*predictions, *labels]
    np.random.default_rng(seed).shuffle(mixed)
    driver = Driver(CONFIG)
    for start in range(0, len(mixed), 70):
        batch = mixed[start : start + 70]
        driver.feed(
            [each for each in batch if "score" in each], [each for each in batch if "label" in each], 0
        )
    metrics = driver.feed(until=END).metrics()
    assert metrics.table() == Driver(CONFIG).feed(predictions, labels, 0).feed(until=END).metrics().table()
    # These looks came after every correction. The daemon merges partitions by time, so its looks never do.
    assert metrics.table(VERDICTS) == in_order.table(VERDICTS)


def test_a_stream_replayed_ten_times_counts_once():
    predictions, labels = stream(0)
    counters = ("events_total", "repeated_events_total")
    driver = Driver(CONFIG).feed(predictions, labels, END)
    once = driver.metrics().table(counters)
    for _ in range(9):
        driver.feed(predictions, labels, END)
    assert driver.metrics().table(counters) == once
    assert driver.metrics()("events_total", stream="predictions") == 10 * len(predictions)
