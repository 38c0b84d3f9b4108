"""Counts stay exact whatever happens to the workers or to the broker, while events keep coming."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.daemon.process import EVERYONE
from tests.daemon.traffic import bulk_producer, predictions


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


def test_while_a_shard_is_missing_the_metrics_say_so_and_no_finding_closes(kafka, topics, config, cluster):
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
