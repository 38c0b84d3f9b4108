"""Counts stay exact whatever happens to the workers or to the broker, while events keep coming."""

import contextlib
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.cli import main
from monitor.config.kafka import KafkaConfig
from monitor.kafka import read_between
from monitor.times import DAY
from tests.daemon.process import EVERYONE
from tests.daemon.traffic import bulk_producer, predictions
from tests.services import wait_until


@contextlib.contextmanager
def under_load(kafka, traffic):
    done = threading.Event()

    def send():
        with bulk_producer(kafka) as producer:
            while not done.wait(0.2):
                traffic.send(200, producer)

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            done.set()
        sending.result()


def has_read_more(worker):
    before = worker.wait_for(lambda metrics: metrics.total("events_total")).total("events_total")
    return worker.wait_for(lambda metrics: (metrics.total("events_total") or 0) > before)


def test_a_worker_joins_one_is_lost_with_its_disk_and_one_is_frozen(kafka, config, cluster, traffic, library):
    workers = cluster(config(reference={"first": 3000, "span": "5s"}), client=library)
    with under_load(kafka, traffic):
        workers.add(2)
        has_read_more(workers.settle()[0])
        workers.add()
        judge, *others = workers.settle()
        has_read_more(judge)

        judge.kill()
        shutil.rmtree(judge.folder / "state")
        judge, other = workers.settle(others, timeout=60)
        has_read_more(judge)

        judge.freeze()
        workers.settle([other], timeout=60)
        has_read_more(other)
        judge.thaw()
        has_read_more(workers.settle()[0])
    for worker in workers.workers:
        metrics = traffic.check(worker)
        assert metrics.total("reference_ready") == 1


@pytest.mark.slow
def test_the_broker_is_killed_and_comes_back(faulty_kafka, config, cluster, traffic, library):
    workers = cluster(config(), client=library)
    workers.add(2)
    judge, other = workers.settle()
    traffic.send(20_000)
    judge.wait_for(lambda metrics: metrics.total("events_total"))
    traffic.send(20_000)
    faulty_kafka.kill()
    for worker in (judge, other):
        worker.wait_for(lambda metrics: metrics.total("kafka_reachable") == 0)
    faulty_kafka.start()
    traffic.send(2000)
    for worker in (judge, other):
        traffic.check(worker)


def test_while_a_shard_is_missing_the_metrics_say_so_and_no_finding_closes(
    kafka, topics, config, cluster, capsys
):
    workers = cluster(config(windows=["1m"]), session_timeout="5m", shards=2)
    workers.add(2)
    judge, other = workers.settle()
    kafka.produce(topics["predictions"], predictions(range(50)))
    judge.wait_for_events(50)
    other.kill()
    stale = judge.wait_for(lambda metrics: metrics.total("cluster_stale_shards") == 1)
    assert "Not every shard of the cluster reports" in judge.get("/")
    # Findings open and close only as event time moves on.
    later = judge.wait_for(lambda metrics: metrics.total("delay_seconds") > stale.total("delay_seconds") + 2)
    assert later.total("event_time_seconds") == stale.total("event_time_seconds")
    assert later.total("window_predictions", **EVERYONE) == 50

    # New tallies would lack the missing shard's rows.
    own = "--config", str(judge.config_file)
    assert main(["reference", "replace", "--learn", *own]) == 0
    for command in (["report", "--out", str(judge.folder / "report.html")], ["reference"], ["advise"]):
        capsys.readouterr()
        assert main([*command, *own]) == 1
        assert "still tallying m" in capsys.readouterr().err


@pytest.mark.slow
def test_a_new_worker_rebuilds_from_topics_that_the_broker_has_compacted(
    kafka, config, cluster, traffic, library
):
    workers = cluster(config(), client=library)
    prefix, quick = f"gapwatch.{workers.config['cluster']['name']}.", {"segment.ms": "500"}
    quick |= {
        "min.cleanable.dirty.ratio": "0.01",
        "cleanup.policy": "compact",
        "delete.retention.ms": str(DAY),
    }
    names = [
        kafka.create_topic(prefix + name, count, quick) for name, count in (("ledgers", 3), ("merged", 1))
    ]
    (first,) = workers.add()
    settings = KafkaConfig(**workers.config["kafka"])

    def is_compacted(topic):
        marks = [batch for batch in read_between(settings, topic, 0) if b"end" in batch.keys]
        return marks and min(batch.offsets[batch.keys.index(b"end")] for batch in marks) > 100

    with under_load(kafka, traffic):
        wait_until(lambda: all(map(is_compacted, names)), 180, 2)
        first.kill()
        (second,) = workers.add()
        has_read_more(workers.settle()[0])
    traffic.check(second)
    # What has been used is gone from the topics that are not compacted.
    for name in ("routed", "reports"):
        wait_until(lambda: next(read_between(settings, prefix + name, 0)).offsets[0] > 100, 60, 2)  # noqa: B023


@pytest.mark.slow
def test_workers_are_killed_at_random_moments(kafka, config, cluster, traffic, library):
    luck = random.Random(0)
    workers = cluster(config(reference={"first": 20_000, "span": "20s"}), client=library, shards=4)
    everyone = workers.add(3)
    with under_load(kafka, traffic):
        for _ in range(20):
            time.sleep(luck.uniform(1, 12))
            for worker in (victims := luck.sample(everyone, luck.choice([1, 1, 3]))):
                worker.kill()
                if luck.random() < 0.3:
                    shutil.rmtree(worker.folder / "state")
            for worker in victims:
                worker.start()
    for worker in everyone:
        traffic.check(worker)
