"""Every wire format, from the broker to the served counts. One daemon reads them all."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from monitor.times import HOUR
from tests.daemon.process import EVERYONE
from tests.daemon.traffic import encoded, labels, now, predictions
from tests.decode.schemas import RegistryServer, protobuf_classes, serialize
from tests.services import wait_until

# Each model ends with five true positives among women.
PEOPLE = range(5)


def kserve(kafka):
    """The request's half is sent now, and the response's by the function returned."""
    topics = {"predictions": kafka.create_topic(partitions=2), "labels": kafka.create_topic()}

    def event(side, name):
        kind = f"org.kubeflow.serving.inference.{side}"
        return {"specversion": "1.0", "id": name, "type": kind, "inferenceservicename": "credit"} | {
            "component": "predictor"
        }

    def binary(attributes, body, **record):
        headers = [(f"ce_{name}", value.encode()) for name, value in attributes.items()]
        kafka.produce(topics["predictions"], encoded([body]), headers=headers, partition=0, **record)

    def finish():
        outputs = [{"name": "score", "shape": [5, 1], "datatype": "FP64", "data": [0.9] * 5}]
        structured = event("response", "r") | {"data": {"model_name": "credit", "outputs": outputs}}
        headers = [("content-type", b"application/cloudevents+json")]
        kafka.produce(topics["predictions"], encoded([structured]), headers=headers, partition=1)

    binary(event("request", "unanswered"), {"instances": [{"sex": "male"}]}, timestamp_ms=now() - HOUR)
    inputs = [{"name": "sex", "shape": [5], "datatype": "BYTES", "data": ["female"] * 5}]
    binary(event("request", "r"), {"id": "secret-loan", "inputs": inputs})
    kafka.produce(topics["labels"], labels(f"secret-loan:{row}" for row in PEOPLE))
    return {"topics": topics, "format": {"type": "kserve", "model": "credit"}}, finish


def mlserver(kafka):
    topics = {role: kafka.create_topic() for role in ("requests", "predictions", "labels")}
    record = {"key": b"r", "headers": [("mlserver-model", b"credit")]}
    inputs = [{"name": "sex", "shape": [5], "datatype": "BYTES", "data": ["female"] * 5}]
    outputs = [{"name": "score", "shape": [5], "datatype": "FP64", "data": [0.9] * 5}]
    kafka.produce(topics["predictions"], encoded([{"model_name": "credit", "outputs": outputs}]), **record)
    kafka.produce(topics["requests"], encoded([{"inputs": inputs}]), **record)
    kafka.produce(topics["labels"], labels(f"r:{row}" for row in PEOPLE))
    return {"topics": topics, "format": {"type": "mlserver", "model": "credit"}}


def registered(kafka, server):
    """Avro and JSON Schema predictions on one topic, and Protobuf labels."""
    topics = {"predictions": kafka.create_topic(), "labels": kafka.create_topic()}
    rest = {"timestamp": datetime.now(UTC), "income": Decimal("1.00"), "tags": {}}
    events = [{"id": str(n), "score": 0.9, "sex": "female"} for n in PEOPLE]
    values = [serialize(server, "avro", event | rest)[0] for event in events[:3]]
    kafka.produce(
        topics["predictions"], values + [serialize(server, "json", event)[0] for event in events[3:]]
    )
    label = protobuf_classes()[1]
    kafka.produce(
        topics["labels"], [serialize(server, "protobuf", label(id=n, label=True))[0] for n in PEOPLE]
    )
    return {"topics": topics, "format": {"registry": {"url": server.url}}}


def late_attributes(kafka):
    topics = {role: kafka.create_topic() for role in ("predictions", "labels", "attributes")}
    kafka.produce(topics["predictions"], encoded({"id": n, "score": 0.9} for n in PEOPLE))
    kafka.produce(topics["labels"], labels(PEOPLE[:2], sex="female") + labels(PEOPLE[2:]))
    kafka.produce(topics["attributes"], encoded({"id": n, "sex": "female"} for n in PEOPLE[2:]))
    return {"topics": topics}


def sharing(kafka):
    topics = {"predictions": kafka.create_topic(), "labels": kafka.create_topic()}
    for name, score in (("by_field", 0.9), ("by_header", 0.8), ("unwatched", 0.1)):
        values = predictions([f"{name}{n}" for n in PEOPLE], score=score, model=name)
        kafka.produce(topics["predictions"], values, headers=[("x-model", name.encode())])
        kafka.produce(topics["labels"], labels(f"{name}{n}" for n in PEOPLE))
    return {
        "by_field": {"topics": topics, "format": {"model_field": "model"}},
        "by_header": {"topics": topics, "format": {"model_header": "x-model"}},
    }


def codecs_and_transactions(kafka):
    topic = kafka.create_topic()
    for person, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        with kafka.producer(compression_type=codec) as producer:
            # What does not shrink is sent uncompressed.
            producer.send(topic, predictions([person], label=1, padding="x" * 1000)[0]).get()
    with kafka.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        for person, end in ((4, producer.commit_transaction), (5, producer.abort_transaction)):
            producer.begin_transaction()
            producer.send(topic, predictions([person], label=1)[0]).get()
            end()
    return {"topics": {"predictions": topic}}


@pytest.mark.parametrize("client", ["kafka-python", pytest.param("librdkafka", marks=pytest.mark.slow)])
def test_each_format_gives_exact_counts_across_a_registry_outage_and_a_kill(
    kafka, gapwatch, tmp_path, client
):
    with RegistryServer() as registry:
        logged, send_response = kserve(kafka)
        models = sharing(kafka) | {
            "kserve": logged,
            "mlserver": mlserver(kafka),
            "registry": registered(kafka, registry),
            "attributes": late_attributes(kafka),
            "codecs": codecs_and_transactions(kafka),
        }
        registry.failure = 503, b"down"
        daemon = gapwatch(
            {
                "kafka": {"bootstrap_servers": kafka.bootstrap_servers, "client": client},
                "models": {
                    name: model | {"groups": ["sex"], "windows": ["1h"]} for name, model in models.items()
                },
            }
        )
        metrics = daemon.wait_for(
            lambda metrics: (
                metrics.total("kafka_awaiting_registry", model="registry") == 1
                and metrics.total("rejected_events_total", reason="lone_request") == 1
                and metrics.total("events_total", model="codecs") == 5
            )
        )
        assert metrics.total("kafka_lag_records", topic=models["registry"]["topics"]["predictions"]) == 5
        # The request is committed, so it must wait in the state and is not simply read again.
        wait_until(lambda: kafka.published(logged["topics"]["predictions"]) == 2)
        daemon.kill()
        assert not any(b"secret-loan" in file.read_bytes() for file in (tmp_path / "state/db").iterdir())
        send_response()
        registry.failure = None
        metrics = daemon.start().wait_for(
            lambda metrics: (
                metrics.total("kafka_lag_records") == 0
                and metrics.total("confusion", group="female") == 5 * len(models)
            )
        )
    for name in models:
        assert metrics.confusion("1h", model=name, attribute="sex", group="female") == (0, 0, 0, 5), name
        assert metrics.total("window_predictions", model=name, **EVERYONE) == 5, name
    assert metrics.total("rejected_events_total") == 1
    assert metrics.total("kafka_awaiting_registry") == metrics.total("kafka_gaps_total") == 0
