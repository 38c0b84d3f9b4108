import uuid

import numpy as np
import pytest

from monitor.config.kafka import KafkaConfig
from monitor.errors import Failure
from monitor.kafka import Batch, DeadLetters, Partition, Producer
from tests.kafka.reading import read_all
from tests.services import free_port, wait_until

REJECTED = Batch(
    Partition("in", 3), [b"good", b"{bad"], [None, b"id"], np.array([1, 2]), np.array([40, 41]), None
)


def test_writes_columns_to_a_new_topic(config):
    topic = f"new-{uuid.uuid4().hex}"
    with Producer(config) as producer:
        producer.send(topic, [b"a", b"b"], [b"k", None], np.array([1000, 2000]), [[("h", b"1")], []])
    (batch,) = read_all(config, topic, headers=True).batches
    assert (batch.values, batch.keys, batch.times.tolist()) == ([b"a", b"b"], [b"k", None], [1000, 2000])
    assert batch.headers == [[("h", b"1")], []]


def test_a_record_that_the_broker_refuses_is_an_error(kafka, config):
    topic = kafka.create_topic(configs={"max.message.bytes": "1000"})
    with pytest.raises(Failure, match="did not take 1 of"), Producer(config) as producer:
        producer.send(topic, [b"x" * 5000])


def test_dead_letters_say_why_and_where_from(kafka, config):
    topic = kafka.create_topic()
    letters = DeadLetters(config, topic)
    letters.send(REJECTED, [1], ["not_json"])
    wait_until(lambda: letters.written == 1)
    letters.close()
    (batch,) = read_all(config, topic, headers=True).batches
    assert (batch.values, batch.keys, letters.dropped) == ([b"{bad"], [b"id"], 0)
    assert dict(batch.headers[0]) == {
        "gapwatch.reason": b"not_json",
        "gapwatch.topic": b"in",
        "gapwatch.partition": b"3",
        "gapwatch.offset": b"41",
    }


@pytest.mark.slow
@pytest.mark.parametrize("lacking", ["topic", "broker"])
def test_dead_letters_that_cannot_be_written_are_counted(kafka, library, lacking):
    servers = kafka.bootstrap_servers if lacking == "topic" else f"127.0.0.1:{free_port()}"
    letters = DeadLetters(KafkaConfig(bootstrap_servers=servers, client=library), "no-such-topic")
    letters.send(REJECTED, [0, 1], ["a", "b"])
    wait_until(lambda: letters.dropped == 2)
    letters.close()
    with kafka.admin() as admin:
        assert "no-such-topic" not in admin.list_topics()
