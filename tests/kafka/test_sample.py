import pytest

from monitor.errors import UserError
from monitor.kafka import read_between, read_recent
from tests.kafka.reading import numbered, values_of

START = 1_700_000_000_000


@pytest.fixture(scope="module")
def topic(kafka):
    """Events 0 to 99, a second apart, over two of three partitions, each followed by an aborted tail."""
    name = kafka.create_topic(partitions=3)
    with kafka.producer(transactional_id=name) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for number, value in enumerate(numbered(100)):
            producer.send(name, value, partition=int(number % 5 == 0), timestamp_ms=START + 1000 * number)
        producer.commit_transaction()
        producer.begin_transaction()
        for number in range(60):
            producer.send(name, b"aborted", partition=number % 2)
        producer.flush()
        producer.abort_transaction()
    return name


def test_the_most_recent_records(config, topic):
    assert sorted(values_of(read_recent(config, topic, 20))) == numbered(20, 80)
    assert sorted(values_of(read_recent(config, topic, 500))) == numbered(100)


def test_a_span_of_time(config, topic):
    assert sorted(values_of(read_between(config, topic, START + 10_000, START + 30_000))) == numbered(20, 10)
    assert sorted(values_of(read_between(config, topic, START + 97_000))) == numbered(3, 97)
    assert values_of(read_between(config, topic, 2 * START)) == []


def test_empty_and_missing_topics(kafka, config):
    assert read_recent(config, kafka.create_topic(), 10) == []
    with pytest.raises(UserError, match="topic nowhere does not exist"):
        read_recent(config, "nowhere", 10)
