"""Three workers and one, on the same topics."""

import csv
import random
import time

import yaml

from monitor.cli import main
from monitor.times import DAY, MINUTE
from tests import compas
from tests.cluster.workers import journal, statistics
from tests.daemon.traffic import bulk_producer, encoded, now

PREDICTIONS = 60_000


def simulate(kafka, topics, folder):
    """Workload W with a fault, new versions, and a reference that is learnt on the way."""
    start = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() - 4 * 86400))
    command = ["simulate", f"--predictions={PREDICTIONS}", f"--start={start}", "--version-every=1d"]
    command += ["--fault=tpr-drop", "--fault=feature-shift"]
    assert main([*command, "--out", str(folder)]) == 0
    model = yaml.safe_load((folder / "config.yaml").read_text())["models"]["credit"]
    model |= {"topics": topics, "reference": {"first": 10_000, "span": "1d"}, "windows": ["30d"]}
    config = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": {"credit": model}}
    (folder / "send.yaml").write_text(yaml.safe_dump(config))
    assert main([*command, "--config", str(folder / "send.yaml")]) == 0
    return model


def send_compas(kafka, data_dir):
    """A person a minute, with labels up to an hour before or after, and some of them twice."""
    topics = {"predictions": kafka.create_topic(partitions=4), "labels": kafka.create_topic(partitions=1)}
    with (data_dir / "compas.csv").open() as file:
        rows = list(csv.DictReader(file))
    luck, start = random.Random(0), now() - 6 * DAY
    times = [start + number * MINUTE for number in range(len(rows))]
    truth = [
        (at + luck.randrange(-60, 60) * MINUTE, *encoded([{"id": row["id"], "two_year_recid": label}]))
        for at, row in zip(times, rows, strict=True)
        for label in [row.pop("two_year_recid")]
    ]
    truth = sorted(truth + luck.sample(truth, 1000))
    with bulk_producer(kafka) as producer:
        producer.send(topics["predictions"], encoded(rows), times=times)
        producer.send(topics["labels"], [event for _, event in truth], times=[at for at, _ in truth])
    return compas.MODEL | {"topics": topics, "windows": ["30d"]}, len(rows) + len(truth)


def test_three_workers_give_the_counts_and_findings_of_one(
    kafka, topics, gapwatch, cluster, library, data_dir, tmp_path
):
    recidivism, events = send_compas(kafka, data_dir)
    models = {"credit": simulate(kafka, topics, tmp_path / "simulated"), "recidivism": recidivism}
    config = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers, "client": library}, "models": models}
    config["evaluate_every"] = "3s"
    events += 2 * PREDICTIONS

    def finished(metrics):
        return metrics.total("events_total") == events and metrics.total("catching_up") == 0

    one = gapwatch(config)
    one.wait_for(finished, 180)
    three = cluster(config, client=library, shards=6)
    three.add(3)
    for worker in three.settle():
        served = worker.wait_for(finished, 180)
        assert compas.table_in(served, "30d", model="recidivism") == compas.TABLE
        assert sum(served.confusion("30d", model="credit")) == PREDICTIONS
        assert statistics(served) == statistics(one.metrics())

    for name in models:
        assert any(entry.get("kind") == "fairness_gap" for entry in journal(one, name))
        assert journal(worker, name) == journal(one, name)
