"""Random mixes of settings on small, uneven streams: every detector and statistic must cope with each."""

import warnings
from typing import get_args

import numpy as np
import polars as pl
import pytest

from monitor.config.policy import Criterion
from monitor.times import DAY, HOUR, MINUTE
from tests.engine.driving import T0, Driver, config

CLASSES = ["a", "b", "c"]


def settings(random, task):
    def maybe(value, chance=0.4):
        return value if random.random() < chance else {}

    binary, classifier = task == "binary", task != "regression"
    criteria = [it for it in get_args(Criterion) if random.random() < 0.5 and (binary or it != "calibration")]
    fields = maybe({"entity": "person"}) | maybe({"weight": "weight"}, 0.4 * classifier)
    fields |= maybe({"decision": "final"}, 0.4 * binary) | maybe({"twin": "twin"}, 0.3 * classifier)
    default = {"default": {"value": 0, "after": "2h", "decisions": [0]}}
    return config(
        task=task,
        classes=CLASSES * (task == "multiclass"),
        groups={"sex": maybe({"baseline": "m"})} | maybe({"age": {"edges": [40]}}, 0.6),
        features=maybe({"x": {"type": "numeric"}}, 0.8) | maybe({"kind": {"type": "categorical"}}, 0.8),
        fields=fields,
        fairness={"criteria": criteria},
        labels=maybe({"sample": 0.5}, 0.2) | maybe(default, 0.3 * binary) | maybe({"horizon": "3h"}, 0.2),
        drift=maybe({"intersections": True}) | maybe({"statistics": ["ks", "chi_square"], "summaries": True}),
        reference={"first": int(random.choice([5, 600])), "span": "1h"},
        windows=[str(random.choice(["10m", "1d", "30d"]))],
        **maybe({"shadow": ["v2"]}),
    )


def streams(random, task, first, start, length, faulty):
    size = int(random.choice([3, 900]))
    sex = random.choice(["f", "m", "x"], size, p=[0.5, 0.49, 0.01])
    score = random.random(size) * np.where(faulty & (sex == "f"), 0.5, 1)
    values = {"binary": [0, 1], "multiclass": CLASSES, "regression": [0.5, 20.0, -3.0]}[task]
    table = pl.DataFrame(
        {
            "id": first + np.arange(size),
            "timestamp": start + np.sort(random.integers(0, length, size)),
            "version": random.choice(["v1", "v2"][: random.integers(1, 3)], size),
            "score": score,
            "sex": sex,
            "age": random.integers(20, 60, size),
            "x": random.normal(3 * faulty * (sex == "f"), 1, size),
            "kind": random.choice(["p", "q"], size),
            "person": random.integers(0, 500, size),
            "weight": random.choice([1.0, 5.0], size),
            "final": random.integers(0, 2, size) * (sex == "m"),
            "label": np.where(faulty & (sex == "f"), values[0], random.choice(values, size)),
        }
    ).with_columns(twin=pl.when(pl.col("id") % 50 == 49).then(pl.col("id") - 1))
    if task != "binary":
        table = table.with_columns(prediction=random.choice(values, size))
    late = pl.col("timestamp") + int(random.choice([0, length // 3]))
    labels = table.filter(pl.col("score") >= random.choice([0, 0, 0.5, 2])).select("id", "label", late)
    dropped = [name for name in ("x", "sex", "age") if random.random() < 0.1]
    return table.drop("label", *dropped), labels


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 60))]
)
def test_evaluation_succeeds_with_numbers_in_range(seed):
    random = np.random.default_rng(seed)
    task = ["binary", "multiclass", "binary", "regression"][seed % 4]
    driver, now = Driver(settings(random, task), min_count=int(random.choice([0, 5]))), T0
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for step in range(4):
            length = int(random.choice([5 * MINUTE, 2 * HOUR, 2 * DAY]))
            driver.feed(*streams(random, task, 1000 * step, now, length, step > 1), until=now + length)
            now += length
            driver.housekeep()
            metrics = driver.metrics()
            assert all(np.isfinite(value) for _, _, value in metrics.series)
            shares = [value for name in ("rate", "estimated_rate") for _, value in metrics.select(name)]
            assert task == "regression" or all(-1e-9 <= share <= 1 + 1e-9 for share in shares)
            assert not any("nan" in labels["message"].split() for labels, _ in metrics.select("finding_info"))
            if random.random() < 0.3:
                driver.restart(settings(random, task))
