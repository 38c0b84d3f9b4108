"""Moving to a cluster, changing its config or its reference, and being refused by it."""

import subprocess
import sys
import time
from contextlib import closing

import polars as pl
import pytest

from monitor.cluster.topics import Topics
from monitor.config.cluster import ClusterConfig
from monitor.config.kafka import KafkaConfig
from monitor.kafka import Partition, Reader
from monitor.kafka.libraries import open_admin
from tests.cluster.workers import LOOKED, wait_until_alike
from tests.daemon.process import EVERYONE
from tests.daemon.test_formats import kserve
from tests.daemon.traffic import bulk_producer, encoded, labels, now, predictions
from tests.services import wait_until


def command(*arguments, **options):
    arguments = [sys.executable, "-m", "monitor", *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=False, **options)


def applicants(ids):
    return encoded(
        {
            "id": n,
            "score": n % 100 / 100,
            "sex": "fm"[n % 2],
            "race": "abc"[n % 3],
            "version": f"v{n % 5 // 4}",
        }
        for n in ids
    )


def truth(ids):
    return encoded({"id": n, "label": n // 100 % 2} for n in ids)


def send(kafka, topic, values):
    """All at one time, so that a learnt reference holds them all, however slowly they are sent."""
    with bulk_producer(kafka) as producer:
        producer.send(topic, values, times=[now()] * len(values))


def test_one_workers_state_becomes_a_clusters(kafka, topics, config, gapwatch, cluster, library):
    served, finish = kserve(kafka)
    config = config(reference={"first": 500, "span": "1s"})
    config["models"]["served"] = served | {"groups": {"sex": {}}}
    send(kafka, topics["predictions"], applicants(range(3000)))
    send(kafka, topics["labels"], truth(range(1000)))
    one = gapwatch(config)
    one.wait_for(lambda metrics: metrics.total("events_total", model="m") == 4000)
    one.wait_for(lambda metrics: metrics.total("reference_ready", model="m"))
    # What the single worker has read must come from its state.
    wait_until(lambda: sum(map(kafka.published, topics.values())) == 4000)
    with closing(open_admin(KafkaConfig(**config["kafka"]))) as admin:
        counts = {topics["predictions"]: 3, topics["labels"]: 2}
        admin.purge({Partition(topic, n): -1 for topic, count in counts.items() for n in range(count)})

    workers = cluster(config, client=library)
    first = workers.worker(state_dir=str(one.folder / "state"))
    refused = first.run_to_its_end()
    assert refused.returncode == 2
    assert "run `gapwatch state share`" in refused.stderr
    assert command("state", "share", "--config", first.config_file).returncode == 0
    assert "exists already" in command("state", "share", "--config", first.config_file).stderr

    first.start()
    workers.add()
    finish()
    send(kafka, topics["predictions"], applicants(range(2500, 3500)))
    send(kafka, topics["labels"], truth(range(1000, 3400)))
    one.wait_for(lambda metrics: metrics.total("events_total", model="m") == 7400)
    one.wait_for(lambda metrics: metrics.confusion("1h", model="served") == (0, 0, 0, 5))
    for worker in workers.settle():
        metrics = wait_until_alike(worker, one, without=LOOKED)
        assert sum(metrics.confusion("1d", model="m")) == 3400
        assert metrics.total("join_waiting", model="m") == 100
        assert metrics.total("repeated_events_total", model="m") == 500

    # The single worker's state has fallen behind, so going back to it must be a decision.
    first.stop()
    one.stop()
    refused = one.run_to_its_end()
    assert refused.returncode == 2
    assert "whose state is in Kafka" in refused.stderr


def test_a_new_config_is_refused_until_its_revision_is_raised(kafka, topics, config, gapwatch, cluster):
    old = config(reference={"first": 500, "span": "1s"})
    new = config(reference={"first": 500, "span": "1s"}, threshold=0.25, groups={"sex": {}, "race": {}})
    new["models"]["added"] = old["models"]["m"]
    send(kafka, topics["predictions"], applicants(range(3000)))
    send(kafka, topics["labels"], truth(range(1000)))
    one, workers = gapwatch(old), cluster(old)
    workers.add(2)
    first, second = workers.settle()
    first.wait_for(lambda metrics: metrics.total("reference_ready") and metrics.total("events_total") == 4000)

    refused = workers.worker(models=new["models"]).run_to_its_end()
    assert refused.returncode == 2
    assert "models.added, models.m.threshold, models.m.groups" in refused.stderr
    assert "`cluster.revision: 2`" in refused.stderr
    refused = workers.worker(cluster=workers.config["cluster"] | {"shards": 4}).run_to_its_end()
    assert "keeps the `cluster.shards` that it began with" in refused.stderr
    raised = {"cluster": workers.config["cluster"] | {"revision": 2}}
    refused = workers.worker(models=config(task="regression")["models"], **raised).run_to_its_end()
    assert "give the model a new name" in refused.stderr
    second.configure(workers.config | {"models": new["models"]})
    second.reload()
    second.wait_for(lambda metrics: metrics.total("config_reload_success") == 0)

    one.configure(new)
    one.reload()
    raised = workers.config | raised | {"models": new["models"]}
    second.configure(raised)
    second.reload()
    first.wait_for(lambda metrics: metrics.total("cluster_worker_superseded") == 1)
    first.wait_for(lambda metrics: metrics.total("cluster_revision") == 2)
    began = time.time()
    first.wait_for(lambda metrics: (metrics.total("event_time_seconds", model="m") or 0) > began)
    send(kafka, topics["predictions"], applicants(range(3000, 3500)))
    send(kafka, topics["labels"], truth(range(1000, 3400)))
    first.configure(raised)
    first.reload()
    one.wait_for(lambda metrics: metrics.total("events_total", model="m") == 6900)
    for worker in workers.settle():
        metrics = wait_until_alike(worker, one, without=LOOKED)
        assert metrics.confusion("1d", model="m") == (425, 1275, 425, 1275)
        assert metrics.total("window_predictions", model="m", window="1d", **EVERYONE) == 3500


@pytest.mark.slow
def test_the_reference_is_replaced_beside_the_judge(kafka, topics, config, gapwatch, cluster, tmp_path):
    config = config(reference={"first": 500, "span": "1s"})
    send(kafka, topics["predictions"], applicants(range(3000)))
    send(kafka, topics["labels"], truth(range(1000)))
    rows = pl.DataFrame({"score": [n**2 / 2000**2 for n in range(2000)], "sex": ["f", "m"] * 1000})
    rows.write_csv(tmp_path / "new.csv")
    one, workers = gapwatch(config), cluster(config)
    workers.add(2)
    judge, other = workers.settle()
    for worker in (one, judge, other):
        worker.wait_for(
            lambda metrics: metrics.total("reference_ready") and metrics.total("events_total") == 4000
        )

    def replace(worker, *source):
        return command("reference", "replace", *source, "--force", "--config", worker.config_file)

    assert "beside the cluster's judge, which is on" in replace(other, tmp_path / "new.csv").stderr
    for worker in (one, judge):
        assert replace(worker, tmp_path / "new.csv").returncode == 0
    metrics = wait_until_alike(other, one, without=LOOKED)
    assert metrics.total("reference_rows") == 2000
    assert metrics.total("drift", window="1d", column="score", statistic="psi", **EVERYONE) > 0.1

    for worker in (one, judge):
        assert replace(worker, "--learn").returncode == 0
    other.wait_for(
        lambda metrics: metrics.total("reference_ready") == metrics.total("cluster_retallying") == 0
    )
    send(kafka, topics["predictions"], applicants(range(3000, 4000)))
    send(kafka, topics["labels"], truth(range(1000, 3900)))
    one.wait_for(lambda metrics: metrics.total("reference_ready") and metrics.total("events_total") == 7900)
    assert wait_until_alike(other, one, without=LOOKED).total("reference_rows") == 1000
    assert "learnt" in command("reference", "--config", other.config_file).stdout


@pytest.mark.slow
def test_a_raised_limit_on_groups_and_then_a_fresh_start_on_an_old_disk(kafka, topics, config, cluster):
    def people(ids, group):
        return predictions(ids, sex=group, timestamp=now() - 1000)

    for group, first in ("a", 0), ("b", 100), ("c", 200):
        kafka.produce(topics["predictions"], people(range(first, first + 100), group), partition=0)
    send(kafka, topics["labels"], labels(range(300)))
    workers = cluster(config(limits={"groups": 2}), shards=2)
    (worker,) = workers.add()
    worker.wait_for(lambda metrics: metrics.confusion("1d", attribute="sex", group="(other)")[3] == 100)

    terms = workers.config["cluster"]
    worker.configure(workers.config | config(limits={"groups": 5}) | {"cluster": terms | {"revision": 2}})
    worker.reload()
    worker.wait_for(lambda metrics: metrics.total("cluster_revision") == 2)
    send(kafka, topics["predictions"], people(range(300, 350), "c"))
    send(kafka, topics["labels"], labels(range(200, 350), label=0))
    metrics = worker.wait_for_events(800)
    assert metrics.confusion("1d", attribute="sex", group="(other)") == (0, 100, 0, 0)
    assert metrics.confusion("1d", attribute="sex", group="c") == (0, 50, 0, 0)

    worker.stop()
    for topic in Topics(ClusterConfig(**terms)).all:
        kafka.delete_topic(topic.name)
    worker.start().wait_for(lambda metrics: metrics.confusion("1d", attribute="sex", group="c")[1] == 150)
    assert worker.wait_for_events(800).confusion("1d") == (0, 150, 0, 200)


@pytest.mark.slow
def test_a_revision_that_comes_just_as_the_first_bins_are_fixed(kafka, topics, config, cluster):
    learnt = {"reference": {"first": 500, "span": "1s"}}
    workers = cluster(config(**learnt), shards=1)
    (worker,) = workers.add()
    worker.wait_for(lambda metrics: metrics.total("cluster_revision") == 1)
    terms = workers.config["cluster"] | {"revision": 2}
    worker.configure(workers.config | config(**learnt, findings={"quality": 0.2}) | {"cluster": terms})
    routed = Topics(ClusterConfig(**terms)).routed.name
    with Reader(KafkaConfig(**workers.config["kafka"]), [routed]) as reader:
        send(kafka, topics["predictions"], predictions(range(1000), timestamp=now() - 60_000))
        # The events are routed, and not yet joined.
        wait_until(
            lambda: any(max(map(len, it.values)) > 10_000 for it in reader.poll(0.02).batches), interval=0
        )
        worker.kill()
    worker.start().wait_for(lambda metrics: metrics.total("cluster_revision") == 2)
    metrics = worker.wait_for(lambda it: it.total("reference_ready") and it.total("cluster_retallying") == 0)
    assert metrics.total("reference_rows") == 1000
