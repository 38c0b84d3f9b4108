"""`gapwatch run` as a process, against a real broker."""

import csv
import random
import subprocess
import time

import pytest
import yaml

from monitor.cli import main
from monitor.config.kafka import KafkaConfig
from monitor.kafka import read_recent
from monitor.times import DAY
from tests import compas
from tests.daemon.process import EVERYONE, Gapwatch, Metrics
from tests.daemon.traffic import encoded, labels, now, predictions
from tests.services import require, wait_until


def test_compas_with_early_and_repeated_labels_and_a_kill_half_way(kafka, topics, config, gapwatch, data_dir):
    with (data_dir / "compas.csv").open() as file:
        rows = list(csv.DictReader(file))
    truth = encoded({"id": row["id"], "two_year_recid": row.pop("two_year_recid")} for row in rows)
    luck = random.Random(0)
    truth += luck.sample(truth, 1000)
    luck.shuffle(truth)

    kafka.produce(topics["labels"], truth[:4000])
    kafka.produce(topics["predictions"], encoded(rows[:3000]))
    daemon = gapwatch(config(**compas.MODEL))
    daemon.wait_for(lambda metrics: metrics.total("events_total"))
    kafka.produce(topics["predictions"], encoded(rows[3000:5000]))
    daemon.wait_for(lambda metrics: metrics.total("events_total") > 7000)
    daemon.kill()
    kafka.produce(topics["predictions"], encoded(rows[5000:]))
    kafka.produce(topics["labels"], truth[4000:])

    metrics = daemon.start().wait_for_events(len(rows) + len(truth))
    assert compas.table_in(metrics, "1h") == compas.TABLE
    assert metrics.total("events_total", stream="predictions") == len(rows)
    assert metrics.total("events_total", stream="labels") == len(truth)


@pytest.mark.slow
def test_a_simulated_backlog_killed_part_way_gives_what_replay_gives(kafka, topics, gapwatch, tmp_path):
    start = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() - 4 * 86400))
    simulate = ["simulate", "--predictions", "60000", "--start", start, "--fault", "tpr-drop"]
    assert main([*simulate, "--out", str(tmp_path / "sim")]) == 0
    model = yaml.safe_load((tmp_path / "sim/config.yaml").read_text())["models"]["credit"]
    model |= {"topics": topics, "reference": {"path": "sim/reference.csv"}}
    config = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": {"credit": model}}
    (tmp_path / "send.yaml").write_text(yaml.safe_dump(config))
    assert main([*simulate, "--config", str(tmp_path / "send.yaml")]) == 0

    daemon = gapwatch(config)
    daemon.wait_for(lambda metrics: (metrics.total("events_total") or 0) > 30_000)
    daemon.kill()
    served = daemon.start().wait_for_events(120_000)

    files = [f"--{name}={tmp_path}/sim/{name}.csv" for name in ("predictions", "labels")]
    assert main(["replay", f"--config={daemon.config_file}", *files, f"--metrics={tmp_path}/out.prom"]) == 0
    replayed = Metrics((tmp_path / "out.prom").read_text())
    assert served.total("events_total") == 120_000
    assert sum(served.confusion("7d")) == 60_000
    assert served.find("confusion", window="7d") == replayed.find("confusion", window="7d")
    gaps = served.find("finding", kind="fairness_gap")
    assert gaps == replayed.find("finding", kind="fairness_gap") != []


def test_a_label_three_days_later_joins_once_across_a_clean_restart(kafka, topics, config, gapwatch):
    then = now() - 3 * DAY
    kafka.produce(topics["predictions"], predictions(range(10), timestamp=then), timestamp_ms=then)
    daemon = gapwatch(config())
    daemon.wait_for_events(10)
    daemon.process.terminate()
    assert daemon.process.wait(10) == 0
    assert "Stopped" in daemon.log.read_text()
    daemon.kill()

    kafka.produce(topics["labels"], labels(range(10)) * 2)
    metrics = daemon.start().wait_for_events(30)
    assert metrics.confusion("1h") == (0, 0, 0, 10)
    assert metrics.total("window_predictions", window="7d", **EVERYONE) == 10
    assert metrics.total("events_total") == 30

    second = daemon.run_to_its_end()
    assert second.returncode == 1
    assert "Another gapwatch process" in second.stderr


def test_bad_events_are_counted_and_copied_and_odd_groups_stay_text(
    kafka, topics, config, gapwatch, prometheus
):
    odd = ['a"b', "a\nb", "<script>", "a\\", "\ud800x"]
    good = [value for n, sex in enumerate(odd) for value in predictions(range(5 * n, 5 * n + 5), sex=sex)]
    bad = [b"{secret", *predictions(["secret"], timestamp="01-09-2018")]
    bad += predictions(["secret"], prediction="maybe")
    kafka.produce(topics["predictions"], good[:9] + bad + good[9:] + predictions([99], sex="lonely"))
    kafka.produce(topics["labels"], labels([*range(25), 99]))
    settings, dead = config(), kafka.create_topic()
    settings["kafka"]["dead_letter_topic"] = dead
    settings["models"]["same_topics"] = settings["models"]["m"]
    daemon = gapwatch(settings)
    server = prometheus(targets=[daemon.address])

    metrics = daemon.wait_for_events(55, model="m")
    assert metrics.total("rejected_events_total", model="m") == 3
    assert metrics.total("rejected_events_total", model="m", reason="ambiguous_time") == 1
    assert metrics.confusion("1h", model="m") == (0, 0, 0, 26)
    assert not metrics.find("confusion", group="lonely"), "one person's outcome is withheld by default"
    subprocess.run([require("promtool"), "check", "metrics"], input=metrics.text.encode(), check=True)
    query = 'gapwatch_confusion{attribute="sex", window="1h", outcome="tp"} == 5'
    wait_until(lambda: {series["metric"]["group"] for series in server.query(query)} >= set(odd[:4]))

    daemon.wait_for(lambda metrics: metrics.total("kafka_dead_letters_total", result="written") == 3)
    [copies] = read_recent(KafkaConfig(bootstrap_servers=kafka.bootstrap_servers), dead, 9, headers=True)
    reasons = {
        value: dict(headers)["gapwatch.reason"]
        for value, headers in zip(copies.values, copies.headers, strict=True)
    }
    assert reasons == {bad[0]: b"not_json", bad[1]: b"ambiguous_time", bad[2]: b"unknown_class"}
    assert "ambiguous_time" in daemon.log.read_text()
    assert "secret" not in daemon.log.read_text()


def test_prometheus_then_the_monitor_then_the_broker_then_the_topics(faulty_kafka, prometheus, tmp_path):
    topic = f"late-{now()}"
    model = {"topics": {"predictions": topic}, "groups": ["sex"]}
    daemon = Gapwatch(
        tmp_path, {"kafka": {"bootstrap_servers": faulty_kafka.bootstrap_servers}, "models": {"m": model}}
    )
    faulty_kafka.stop()
    server = prometheus(targets=[daemon.address])
    with daemon:
        wait_until(lambda: server.query("gapwatch_kafka_reachable == 0"))
        assert daemon.get("/healthz") == "ok\n"
        faulty_kafka.start()
        wait_until(lambda: server.query("gapwatch_kafka_topic_exists == 0"), 60)
        faulty_kafka.produce(faulty_kafka.create_topic(topic), predictions(range(7)))
        wait_until(lambda: server.query('gapwatch_window_predictions{group="female", window="1h"} == 7'))

        faulty_kafka.freeze()
        daemon.wait_for(
            lambda metrics: metrics.total("kafka_reachable") == 0 and metrics.total("delay_seconds") > 4
        )
        daemon.process.terminate()
        assert daemon.process.wait(10) == 0


def test_a_reload_changes_the_models_and_a_bad_one_is_refused(kafka, topics, config, gapwatch, tmp_path):
    kafka.produce(topics["predictions"], predictions(range(10), race="asian"))
    both = config()
    both["models"]["gone"] = both["models"]["m"]
    daemon = gapwatch(both)
    assert daemon.wait_for_events(20).find("window_predictions", model="gone")

    (tmp_path / "broken.csv").write_text("no,such\ncolumns,here\n")
    broken = config()
    broken["models"] = {
        "m": broken["models"]["m"] | {"threshold": 0.95},
        "z": {**broken["models"]["m"], "reference": {"path": "broken.csv"}},
    }
    for bad, complaint in (
        (config(treshold=1), "did you mean `threshold`"),
        (broken, "broken.csv"),
        (config(task="regression"), "give the model a new name"),
        (config() | {"state_dir": "x"}, "needs a restart"),
        (config() | {"kafka": {"dead_letter_topic": topics["labels"]}}, "which is kafka.dead_letter_topic"),
    ):
        daemon.configure(bad)
        daemon.reload()
        daemon.wait_for_log(complaint)
    kafka.produce(topics["labels"], labels(range(5)))
    metrics = daemon.wait_for_events(30)
    assert metrics.total("config_reload_success") == 0
    assert metrics.confusion("1h", model="gone") == (0, 0, 0, 5)

    grown = config(groups=["sex", "race"], features={"income": {"type": "numeric"}})
    grown["models"]["new"] = {"topics": {"predictions": kafka.create_topic()}, "groups": ["sex"]}
    kafka.produce(grown["models"]["new"]["topics"]["predictions"], predictions(range(7)))
    daemon.configure(grown)
    daemon.reload()
    daemon.wait_for(lambda metrics: metrics.total("config_reload_success") == 1)
    kafka.produce(topics["labels"], labels(range(5, 10)))
    kafka.produce(topics["predictions"], predictions(range(10, 15), race="asian"))
    metrics = daemon.wait_for_events(32)
    assert 'model="gone"' not in metrics.text
    assert metrics.confusion("1h", model="m") == (0, 0, 0, 10)
    assert metrics.total("window_predictions", model="new", window="1h", **EVERYONE) == 7
    assert metrics.total("window_predictions", window="1h", attribute="race", group="asian") == 5
