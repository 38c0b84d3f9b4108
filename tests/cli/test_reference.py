"""`gapwatch reference`, on a stopped daemon's state and beside a running one."""

import json
import os
import shlex
import time
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import yaml

from monitor.cli import main
from monitor.config.load import load_settings
from monitor.daemon.stored import stored_model
from monitor.reference import handover
from monitor.reference.stream import with_follow_ups
from monitor.state.rocks import RocksStore
from monitor.times import DAY, HOUR, MINUTE, iso
from tests.daemon.process import Gapwatch
from tests.engine.driving import T0, Driver, config, events
from tests.services import wait_until

MODEL = {"groups": ["sex"], "features": {"income": {"type": "numeric"}}, "windows": ["7d"]}


def people(count, income=0, first=0, start=T0):
    luck = np.random.default_rng(first)
    score = luck.random(count)
    return pl.DataFrame(
        {
            "id": [f"p{n}" for n in range(first, first + count)],
            "timestamp": start + np.arange(count) * 1000,
            "score": score,
            "sex": luck.choice(["f", "m"], count, p=[0.4, 0.6]),
            "income": luck.normal(income, 1, count),
            "label": (luck.random(count) < score) * 1,
        }
    )


@pytest.fixture
def gapwatch(tmp_path, monkeypatch, capsys):
    """Runs a command on config.yaml, and gives its JSON, or else its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main([*shlex.split(line), "--config", "config.yaml", "--json"])
        said = capsys.readouterr()
        assert found == status, said.err
        return said.err if status else json.loads(said.out or "null")

    return run


@pytest.fixture
def drifted(tmp_path):
    """The state of a stopped daemon whose incomes have drifted. Half of its predictions wait for labels."""
    people(3000).drop("timestamp").write_csv(tmp_path / "old.csv")
    people(3000, income=3, first=9).drop("timestamp").write_csv(tmp_path / "new.csv")
    settings = {"models": {"m": MODEL | {"reference": {"path": "old.csv"}}}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    model, rows = load_settings(tmp_path / "config.yaml").models["m"], people(4000, income=3, first=10_000)
    with closing(RocksStore(tmp_path / "state")) as store:
        driver = Driver(model, store).feed(rows.drop("label"), rows[:2000].select("id", "timestamp", "label"))
        driver.feed(until=T0 + 3 * DAY).engine.commit({"offsets": {"t": {"offsets": {"0": 7}}}})
        assert driver.metrics().select("finding", kind="feature_drift")
    return model, rows


def test_it_shows_the_files_own_figures(drifted, gapwatch, capsys):
    shown, table = gapwatch("reference"), pl.read_csv("old.csv")
    assert (shown["source"], shown["rows"], shown["frozen"]) == ("old.csv", 3000, True)
    women, theirs = table.filter(sex="f"), next(it for it in shown["groups"] if it["group"] == "f")
    assert (theirs["rows"], theirs["baseline"]) == (women.height, False)
    assert theirs["prevalence"] == pytest.approx(women["label"].mean())
    assert theirs["tpr"] == pytest.approx((women.filter(label=1)["score"] >= 0.5).mean())
    assert shown["columns"][1]["range"] == pytest.approx([table["income"].min(), table["income"].max()])
    assert main(["reference", "--config", "config.yaml"]) == 0
    assert "m (baseline)" in capsys.readouterr().out


def test_a_file_replaces_it_and_labels_are_kept(drifted, gapwatch, tmp_path):
    model, rows = drifted
    assert gapwatch("reference replace new.csv --dry-run")["source"] == "new.csv"
    assert gapwatch("reference")["source"] == "old.csv"
    assert gapwatch("reference replace new.csv")["source"] == "new.csv"
    (tmp_path / "new.csv").unlink()

    with closing(RocksStore(tmp_path / "state")) as store:
        driver = Driver(model, store)
        assert driver.engine.checkpoint["offsets"] == {"t": {"offsets": {"0": 7}}}
        assert not driver.metrics().select("finding", kind="feature_drift")
        assert sum(driver.metrics().confusion()) == 2000
        later = people(4000, income=3, first=20_000, start=T0 + 3 * DAY).drop("label")
        driver.feed(later, rows[2000:].select("id", "label", timestamp=T0 + 3 * DAY), until=T0 + 6 * DAY)
        metrics = driver.metrics()
    assert sum(metrics.confusion()) == 4000
    assert metrics("drift", column="income", statistic="psi") < 0.03
    assert not metrics.select("finding", kind="feature_drift")


def test_a_dry_run_withholds_the_rates_of_a_tiny_group(drifted, gapwatch):
    table = people(1000).drop("timestamp")
    pl.concat([table, table[:4].with_columns(sex=pl.lit("x"))]).write_csv("tiny.csv")
    groups = {it["group"]: it for it in gapwatch("reference replace tiny.csv --dry-run")["groups"]}
    assert (groups["x"]["selection"], groups["x"]["prevalence"]) == (None, None)
    assert groups["f"]["selection"] == pytest.approx((table.filter(sex="f")["score"] >= 0.5).mean())


def test_it_can_be_learnt_anew(drifted, gapwatch, capsys):
    shown = gapwatch("reference replace --learn")
    assert (shown["source"], shown["rows"], shown["frozen"]) == ("learnt", 0, False)
    assert shown["labelled"] is None
    assert main(["reference", "--config", "config.yaml"]) == 0
    assert "labels are counted once the bins are fixed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "spoil", "complaint"),
    [
        ("replace bad.csv", lambda table: table[:200], "With 200 rows"),
        ("replace bad.csv", lambda table: table.drop("income"), "no values of income"),
        (
            "replace bad.csv",
            lambda table: table.drop("score").with_columns(prediction=1),
            "no values of score",
        ),
        ("replace bad.csv --force", lambda table: table.drop("sex"), "no column `sex`"),
        ("replace bad.csv --force", lambda table: table.clear(), "no usable rows"),
        ("replace", None, "one of"),
        ("replace --last 1d", None, "no `topics`"),
        ("replace --from 2027-03-02 --to 2027-03-01", None, "earlier"),
        ("--learn", None, "reference replace"),
    ],
)
def test_a_poor_replacement_changes_nothing(drifted, gapwatch, line, spoil, complaint):
    if spoil:
        spoil(pl.read_csv("new.csv")).write_csv("bad.csv")
    assert complaint in gapwatch(f"reference {line}", status=2)
    assert gapwatch("reference")["source"] == "old.csv"


def test_another_user_is_refused(drifted, gapwatch, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert "as that user" in gapwatch("reference replace new.csv", status=2)


def test_a_request_that_nobody_takes_is_withdrawn(drifted, gapwatch, tmp_path, monkeypatch):
    monkeypatch.setattr(handover, "TAKE_WITHIN", 0.2)
    with closing(RocksStore(tmp_path / "state")):
        assert "Nothing was changed" in gapwatch("reference replace new.csv", status=1)
    assert not list((tmp_path / "state/requests").iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_a_span_is_joined_as_the_ledger_joins(seed):
    luck, model = np.random.default_rng(seed), config(windows=["7d"])

    def stream(count, **columns):
        ids, times = luck.integers(0, 150, count).astype(str), T0 + luck.integers(0, 20, count) * MINUTE
        values = {
            name: [choices[at] for at in luck.integers(0, len(choices), count)]
            for name, choices in columns.items()
        }
        return pl.DataFrame({"id": ids, "timestamp": times} | values)

    predictions = stream(400, version=["a", "b"], score=[0.2, 0.8], sex=["f"])
    predictions = predictions.unique(["id", "timestamp", "version"], maintain_order=True)
    predictions, labels = pl.concat([predictions, predictions[:50]]), stream(300, label=[0, 1])
    expected = Driver(model).feed(predictions, labels).metrics().confusion()

    frame, said = events(model, "predictions", predictions).frame, [events(model, "labels", labels).frame]
    early, late = (frame.filter((pl.col("time") < T0 + 10 * MINUTE) == side) for side in (True, False))
    whole, part = with_follow_ups(frame, [], said), with_follow_ups(early, [late], said)
    cells = whole.drop_nulls("label").group_by("label", "score").len().sort("label", "score")
    assert cells["len"].to_list() == expected
    assert part.equals(whole.filter(pl.col("time") < T0 + 10 * MINUTE))


def test_beside_a_running_daemon(kafka, gapwatch, tmp_path):
    """After retraining: a new reference from the stream and from a file, advice, and a backup."""
    now, topics = int(time.time()) * 1000, {name: kafka.create_topic() for name in ("predictions", "labels")}

    def send(topic, table):
        with kafka.producer() as producer:
            for row in table.iter_rows(named=True):
                producer.send(topics[topic], json.dumps(row).encode(), timestamp_ms=row["timestamp"])

    old = people(1500, start=now - 5 * HOUR).with_columns(version=pl.lit("v1"))
    new = people(1500, 3, 5000, start=now - 3 * HOUR).with_columns(version=pl.lit("v2"))
    old.write_csv(tmp_path / "old.csv")
    send("predictions", pl.concat([old, new]).drop("label"))
    send("labels", new[:500].select("id", "label", timestamp=now - HOUR))
    model = MODEL | {"topics": topics, "reference": {"path": "old.csv"}}
    settings = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": {"m": model}}
    with Gapwatch(tmp_path, settings) as daemon:
        assert daemon.wait_for_events(3500).total("reference_rows") == 1500
        wait_until(lambda: gapwatch("state")["models"], 60, 0.2, "the first commit")
        assert "Only 500 of its 3,000" in gapwatch("reference replace --last 1d", status=2)
        assert "of version v3" in gapwatch("reference replace --last 1d --version v3", status=2)
        send("labels", new[500:].select("id", "label", timestamp=now - HOUR))
        daemon.wait_for_events(4500)

        span = f"--from {iso(now - 6 * HOUR)} --to {iso(now - 3 * HOUR + 1_200_000)} --version v2"
        shown = gapwatch(f"reference replace {span}")
        assert (shown["rows"], shown["labelled"]) == (1200, 1200)
        assert shown["groups"][0]["prevalence"] == pytest.approx(new[:1200]["label"].mean())
        metrics = daemon.wait_for(lambda metrics: metrics.total("reference_rows") == 1200)
        assert sum(metrics.confusion("7d")) == metrics.total("join_waiting", stream="predictions") == 1500

        new.write_csv("new.csv")
        advice = gapwatch("advise")
        for sex, rule in advice["policies"]["max_profit"]["groups"].items():
            [step], scores = rule["thresholds"], new.filter(sex=sex, label=1)["score"]
            assert rule["tpr"] == pytest.approx((scores >= step["threshold"]).mean())
            assert advice["current"]["groups"][sex]["tpr"] == pytest.approx((scores >= 0.5).mean())
        assert gapwatch("state backup copy")["models"]["m"]["read"] == {"predictions": 3000, "labels": 1500}
        assert "Stop it" in gapwatch("state restore copy", status=1)

        daemon.configure(settings | {"models": {"m": model | {"features": {}}}})
        assert "SIGHUP" in gapwatch("reference replace new.csv", status=2)
        daemon.configure(settings)
        assert gapwatch("reference replace new.csv")["source"] == "new.csv"
        daemon.process.kill()
        daemon.process.wait()
    assert not list((tmp_path / "state/requests").iterdir())
    with stored_model(tmp_path / "state", "m") as stored:
        assert stored.reference.state.source == "new.csv"

    send("labels", old.select("id", "label", timestamp=now - HOUR))
    gapwatch("state restore copy")
    with Gapwatch(tmp_path, settings) as daemon:
        metrics = daemon.wait_for_events(6000)
    assert (sum(metrics.confusion("7d")), metrics.total("events_total")) == (3000, 6000)
    assert metrics.total("reference_rows") == 1200


@pytest.mark.parametrize(
    ("task", "rate", "expected"),
    [
        ({"task": "regression"}, "mean_output", 1),
        ({"task": "multiclass", "classes": [0, 1, 2]}, "selection:2", 1 / 3),
    ],
)
def test_other_tasks_have_a_reference_and_no_advice(gapwatch, tmp_path, task, rate, expected):
    people(3000).with_columns(prediction=pl.int_range(3000) % 3).drop("score").write_csv("new.csv")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": {"m": MODEL | task}}))
    with closing(RocksStore(tmp_path / "state")) as store:
        Driver(load_settings("config.yaml").models["m"], store).engine.commit(None)
    everyone = gapwatch("reference replace new.csv")["groups"][0]
    assert (everyone["rows"], everyone["labelled"], everyone[rate]) == (3000, 3000, pytest.approx(expected))
    assert "for binary models" in gapwatch("advise", status=2)
    assert (
        main(["reference", "--config", "config.yaml"]) == main(["validate", "--config", "config.yaml"]) == 0
    )
