"""The broker and its topics fail. Each fault ends in exact counts, or in a counted gap that alerts."""

import pytest
from kafka import TopicPartition

from tests.daemon.process import EVERYONE
from tests.daemon.traffic import predictions
from tests.services import wait_until
from tests.services.process import ROOT


def test_topics_grow_go_missing_return_lose_records_and_rot(kafka, gapwatch, prometheus):
    topics = {name: kafka.create_topic() for name in ("grown", "recreated", "retention", "corrupt")}
    for topic in topics.values():
        kafka.produce(topic, predictions(range(10)))
    models = {name: {"topics": {"predictions": topic}, "groups": ["sex"]} for name, topic in topics.items()}
    daemon = gapwatch({"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": models})
    server = prometheus(targets=[daemon.address], rule_files=[ROOT / "config/prometheus/alerts.yml"])
    daemon.wait_for_events(40)

    with kafka.admin() as admin:
        admin.create_partitions({topics["grown"]: 3})
    wait_until(lambda: len(daemon.metrics().find("kafka_lag_records", topic=topics["grown"])) == 3)
    kafka.produce(topics["grown"], predictions(range(10, 30)), partition=2)
    kafka.delete_topic(topics["recreated"])
    daemon.wait_for(lambda metrics: metrics.total("kafka_topic_exists", topic=topics["recreated"]) == 0)
    kafka.produce(kafka.create_topic(topics["recreated"]), predictions(range(10, 30)))
    daemon.wait_for_events(80)
    daemon.stop()

    for name in ("retention", "corrupt"):
        kafka.produce(topics[name], predictions([10], sex="lost"))
        kafka.produce(topics[name], predictions(range(11, 30)))
    with kafka.admin() as admin:
        admin.delete_records({TopicPartition(topics["retention"], 0): 11})
    with next((kafka.data / f"{topics['corrupt']}-0").glob("*.log")).open("r+b") as segment:
        segment.seek(segment.read().index(b"lost"))
        segment.write(b"rot")
    metrics = daemon.start().wait_for_events(118)

    for name, lost in {"grown": 0, "recreated": 0, "retention": 1, "corrupt": 1}.items():
        assert metrics.total("window_predictions", model=name, window="1h", **EVERYONE) == 30 - lost
        assert metrics.total("kafka_lost_records_total", topic=topics[name]) == lost
    gaps = {
        (it.labels["topic"], it.labels["reason"]): it.value
        for it in metrics.find("kafka_gaps_total")
        if it.value
    }
    assert gaps == {(topics[name], name): 1 for name in ("recreated", "retention", "corrupt")}
    firing = 'ALERTS{alertname="GapwatchRecordsLost", alertstate="firing"}'
    wait_until(
        lambda: {it["metric"]["model"] for it in server.query(firing)} == models.keys() - {"grown"}, 60
    )


@pytest.mark.slow
@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_the_broker_is_killed_and_then_frozen_while_events_flow(
    faulty_kafka, config, traffic, gapwatch, client
):
    settings = config()
    settings["kafka"]["client"] = client
    daemon = gapwatch(settings)
    for fail, recover in ((faulty_kafka.kill, faulty_kafka.start), (faulty_kafka.freeze, faulty_kafka.thaw)):
        traffic.send(2000)
        fail()
        daemon.wait_for(lambda metrics: metrics.total("kafka_reachable") == 0)
        assert daemon.get("/healthz") == daemon.get("/readyz") == "ok\n"
        recover()
        daemon.wait_for(lambda metrics: metrics.total("kafka_reachable") == 1)
    traffic.check(daemon)
