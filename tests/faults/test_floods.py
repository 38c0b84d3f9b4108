"""Events far past the limits, under caps on memory and CPU time. The sound events among them still count."""

import gzip
import json
import resource
import sys

import pytest

from monitor.daemon.logs import BURST
from tests.daemon.process import EVERYONE
from tests.daemon.traffic import bulk_producer, encoded, labels, predictions
from tests.services import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")]

FLOOD = 200_000
# The kernel enforces the first two. The first also counts what is reserved and never used.
DATA_BYTES, CPU_SECONDS, RESIDENT_BYTES = 4 << 30, 120, 800e6


@pytest.fixture
def capped(gapwatch):
    started = []

    def start(config):
        daemon = gapwatch(config | {"evaluate_every": "5s"})
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (DATA_BYTES, DATA_BYTES))
        resource.prlimit(daemon.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        started.append(daemon)
        return daemon

    yield start
    peak = started[0].metrics().total("peak_memory_bytes")
    print(f"peak memory {peak / 1e6:.0f} MB")
    assert peak < RESIDENT_BYTES


def send(kafka, topic, values):
    with bulk_producer(kafka) as producer:
        producer.send(topic, values)


def test_every_event_has_a_new_group_category_and_version(kafka, topics, config, capped):
    daemon = capped(config(groups=["sex", "race"], features={"city": {"type": "categorical"}}))
    send(kafka, topics["predictions"], predictions([f"first{n}" for n in range(10)]))
    daemon.wait_for_events(10)
    varied = ("sex", "race", "city", "version")
    send(
        kafka,
        topics["predictions"],
        encoded({"id": n, "score": 0.9} | dict.fromkeys(varied, f"v{n}") for n in range(FLOOD)),
    )
    metrics = daemon.wait_for_events(FLOOD + 10, timeout=600)

    counts = metrics.find("window_predictions", window="1h")
    assert len({it.labels["version"] for it in counts}) <= 1 + 4
    sexes = {
        it.labels["group"]: it.value
        for it in metrics.find("window_predictions", window="1h", version="all", attribute="sex")
    }
    assert metrics.total("window_predictions", window="1h", **EVERYONE) == FLOOD + 10
    assert len(sexes) <= 50 + 2
    assert (sexes["female"], sexes["(other)"]) == (10, FLOOD - 49)
    assert len(metrics.text) < 5e6


def test_labels_that_match_nothing_fill_the_disk_budget(kafka, topics, config, capped):
    daemon = capped(config() | {"max_state_size": "10MB"})
    send(kafka, topics["labels"], labels(range(2 * FLOOD)))
    daemon.wait_for_events(2 * FLOOD, timeout=600)
    metrics = daemon.wait_for(lambda metrics: metrics.total("join_waiting") <= 100_000, timeout=300)
    assert (
        metrics.total("join_waiting") + metrics.total("join_expired_total", reason="disk_budget") == 2 * FLOOD
    )

    send(kafka, topics["predictions"], predictions(f"sound{n}" for n in range(9)))
    send(kafka, topics["labels"], labels(f"sound{n}" for n in range(9)))
    assert daemon.wait_for_events(2 * FLOOD + 18).confusion("1h") == (0, 0, 0, 9)


def test_huge_deep_and_explosive_events(kafka, config, capped):
    plain, logged = kafka.create_topic(), kafka.create_topic()
    settings = config(topics={"predictions": plain})
    settings["models"]["served"] = {
        "topics": {"predictions": logged},
        "groups": ["sex"],
        "format": {"type": "kserve", "model": "m"},
    }
    daemon = capped(settings)

    deep = [b"[" * 500_000, b'{"id": 1, "score": 0.5, "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"]
    with kafka.producer(max_request_size=1 << 30) as producer:
        for value in [*predictions([0]), *predictions(["big"], x="x" * 10**7), *deep, *predictions([1])]:
            producer.send(plain, value).get()
    with kafka.producer(max_request_size=1 << 30, compression_type="gzip") as producer:
        producer.send(plain, bytes(140 << 20)).get(120)
        for number in range(2, 1000):  # a gigabyte of events, each just within the limit
            producer.send(plain, predictions([number], x="x" * 10**6)[0])
        producer.flush()
    attributes = {"specversion": "1.0", "id": "1", "type": "org.kubeflow.serving.inference.request"}
    attributes |= {"inferenceservicename": "m", "component": "predictor"}
    headers = [(f"ce_{name}", value.encode()) for name, value in attributes.items()]
    kafka.produce(logged, [gzip.compress(bytes(10 << 20)) * 90], headers=headers)

    metrics = daemon.wait_for_events(1004, timeout=600)
    rejected = {
        (it.labels["model"], it.labels["reason"]): it.value
        for it in metrics.find("rejected_events_total")
        if it.value
    }
    assert rejected == {("m", "oversized"): 1, ("m", "too_deep"): 2, ("served", "oversized"): 1}
    assert metrics.total("kafka_lost_records_total", reason="oversized") == 1
    assert metrics.total("window_predictions", model="m", window="1h", **EVERYONE) == 1000


def test_a_flood_of_rejections_leaves_the_log_short(kafka, config, capped):
    topic = kafka.create_topic(partitions=2 * BURST)
    daemon = capped(config(topics={"predictions": topic}) | {"log": {"format": "json"}})
    with bulk_producer(kafka) as producer:
        producer.send(topic, [b"{"] * FLOOD, keys=[b"%d" % n for n in range(FLOOD)])
    metrics = daemon.wait_for_events(FLOOD, timeout=600)
    assert metrics.total("rejected_events_total", reason="not_json") == FLOOD

    def left_out():
        kafka.produce(topic, [b"{"])
        return [
            entry for entry in map(json.loads, daemon.log.read_text().splitlines()) if "suppressed" in entry
        ]

    assert wait_until(left_out, timeout=120, interval=5)[0]["suppressed"] >= BURST
    assert daemon.log.read_text().count("set events aside") < 3 * BURST
