"""Models of every kind, on thin streams that travel as rows and on bursts that travel as sums."""

import numpy as np
import polars as pl
import pytest

from monitor.cluster.outbox import WORTH_SUMMING
from monitor.simulate.serialise import json_lines
from monitor.times import DAY, HOUR, MINUTE, floor_to
from tests.cluster.workers import LOOKED, journal, wait_until_alike
from tests.daemon.traffic import bulk_producer, now

SHARDS = 2
BURST = 2 * SHARDS * WORTH_SUMMING
USUAL = {
    "groups": {"sex": {"values": {"w": "f"}}, "age": {"edges": [40]}},
    "features": {"x": {"type": "numeric"}, "kind": {"type": "categorical"}},
    "reference": {"first": 500, "span": "6h"},
    "windows": ["60d"],
}
MODELS = {
    "reviewed": {
        "fields": {"decision": "final", "twin": "twin", "entity": "person", "weight": "weight"},
        "labels": {"default": {"value": 0, "after": "2h", "decisions": [0]}},
        "fairness": {"criteria": ["equalized_odds", "calibration"]},
        "shadow": ["v2"],
    },
    "detailed": {"drift": {"intersections": True, "statistics": ["ks"], "summaries": True}},
    "worded": {
        "fields": {"prediction": "verdict", "label": "outcome"},
        "positive": {"prediction": "approve", "label": "repaid"},
        "labels": {"horizon": "3h"},
    },
    "multiclass": {
        "task": "multiclass",
        "classes": [*"abc"],
        "fields": {"prediction": "guess", "label": "class"},
    },
    "regression": {"task": "regression", "fields": {"prediction": "x", "label": "amount"}},
}


def people(random, first, size, start, length, faulty=False):
    sex = random.choice(["f", "w", "m", None], size, p=[0.3, 0.2, 0.49, 0.01])
    score = random.random(size) * np.where(faulty & (sex != "m"), 0.5, 1)
    columns = {
        "id": first + np.arange(size),
        "timestamp": start + np.sort(random.integers(0, length, size)),
        "version": random.choice(["v1", "v2"], size, p=[0.8, 0.2]),
        "score": score,
        "verdict": np.where(score > 0.5, "approve", random.choice(["deny", "refer"], size, p=[0.999, 0.001])),
        "guess": random.choice([*"abc"], size),
        "sex": sex.tolist(),
        "age": random.integers(20, 60, size),
        "x": random.normal(3 * faulty * (sex != "m"), 1, size),
        "kind": random.choice(["p", "q"], size),
        "person": random.integers(0, 50_000, size),
        "weight": random.choice([1.0, 5.0], size),
        "final": random.integers(0, 2, size),
        "label": random.integers(0, 2, size),
        "outcome": random.choice(["repaid", "default"], size),
        "class": random.choice([*"abc"], size),
        "amount": random.normal(0, 1, size),
    }
    return pl.DataFrame(columns).with_columns(twin=pl.when(pl.col("id") % 50 == 49).then(pl.col("id") - 1))


def send(kafka, topics, table):
    """Labels come five minutes later, and every tenth is corrected after an hour."""
    truth = ["label", "outcome", "class", "amount", "final"]
    labels = table.select("id", pl.col("timestamp") + 5 * MINUTE, *truth)
    corrected = labels.gather_every(10).with_columns(pl.col("timestamp") + HOUR, label=1 - pl.col("label"))
    streams = {"predictions": table.drop(truth), "labels": pl.concat([labels, corrected]).sort("timestamp")}
    with bulk_producer(kafka) as producer:
        for stream, events in streams.items():
            producer.send(topics[stream], json_lines(events), times=events["timestamp"].to_list())
    return sum(events.height for events in streams.values())


@pytest.mark.slow
def test_a_cluster_and_one_worker_agree(kafka, topics, gapwatch, cluster, tmp_path):
    random, start = np.random.default_rng(0), floor_to(now() - 3 * DAY, HOUR)
    people(random, 0, 3000, start, 1).drop("timestamp").write_parquet(tmp_path / "reference.parquet")
    thin, burst = people(random, 0, 3000, start, DAY), people(random, 10**5, BURST, start + DAY, MINUTE)
    faulty = people(random, 2 * 10**5, 3000, start + DAY + HOUR, DAY, faulty=True)
    events = send(kafka, topics, pl.concat([thin, burst, faulty]))
    models = {name: USUAL | own | {"topics": topics} for name, own in MODELS.items()}
    models["worded"]["reference"] = {"path": str(tmp_path / "reference.parquet")}
    config = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": models}
    config["evaluate_every"] = "3s"

    def finished(metrics):
        return metrics.total("events_total") == events * len(models) and not metrics.total("catching_up")

    one = gapwatch(config)
    one.wait_for(finished, 120)
    (worker,) = cluster(config, shards=SHARDS).add()
    worker.wait_for(finished, 120)
    wait_until_alike(worker, one)
    for name in models:
        assert journal(worker, name) == journal(one, name)
    assert any(entry.get("kind") == "feature_drift" for entry in journal(one, "reviewed"))

    # By now the shards have the learnt bins too. This burst is late, and straddles the reference's end.
    events += send(kafka, topics, people(random, 3 * 10**5, BURST, start + 6 * HOUR, MINUTE))
    one.wait_for(finished, 120)
    worker.wait_for(finished, 120)
    # When a late event's finding opens, and whether it joins past its horizon, depends on the moment.
    wait_until_alike(worker, one, without=(*LOOKED, 'model="worded"'))
