import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from monitor.errors import UserError
from monitor.kafka import Partition, Unreachable, open_admin
from tests.kafka.reading import numbered, read_all


@pytest.fixture
def admin(config):
    with closing(open_admin(config)) as admin:
        yield admin


@pytest.fixture
def topic():
    return f"topic-{uuid.uuid4().hex[:12]}"


def test_workers_race_to_create_a_topic_and_later_ones_leave_it_alone(config, admin, topic):
    def create(_):
        with closing(open_admin(config)) as own:
            own.create(topic, 3, None, {"cleanup.policy": "compact"})
            return own.settings(topic)["cleanup.policy"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(create, range(4))) == {"compact"}
    admin.create(topic, 5, 3, {"cleanup.policy": "delete"})
    assert len(read_all(config, topic).status().partitions) == 3
    settings = admin.settings(topic)
    assert settings["cleanup.policy"] == "compact"
    assert settings["max.message.bytes"] == str(32 << 20)  # from the broker
    assert settings["min.compaction.lag.ms"] == "0"  # Kafka's default


@pytest.mark.parametrize(
    ("replication", "configs", "reason"),
    [(3, {}, "replication factor of 3"), (None, {"cleanup.policy": "tidy"}, "tidy")],
)
def test_a_refusal_gives_the_reason(admin, topic, replication, configs, reason):
    with pytest.raises(UserError, match=f"refused to create the topic {topic}.*{reason}"):
        admin.create(topic, 1, replication, configs)


def test_purge_deletes_only_what_lies_before_the_offsets(kafka, config, admin, topic):
    admin.create(topic, 2, 1, {})
    kafka.produce(topic, numbered(5), partition=0)
    kafka.produce(topic, numbered(5, 5), partition=1)
    admin.purge({Partition(topic, 0): 3, Partition(topic, 1): 5})
    admin.purge({Partition(topic, 0): 1})
    admin.purge({})
    with pytest.raises(UserError, match=r"(?i)out.of.range"):
        admin.purge({Partition(topic, 0): 6})
    assert read_all(config, topic).values == numbered(2, 3)


def test_a_compacted_topic_cannot_be_purged(admin, topic):
    admin.create(topic, 1, 1, {"cleanup.policy": "compact"})
    with pytest.raises(UserError, match=r"(?i)policy"):
        admin.purge({Partition(topic, 0): 0})


@pytest.mark.slow
def test_a_missing_topic_is_named(admin, topic):
    with pytest.raises(UserError, match=topic):
        admin.settings(topic)
    with pytest.raises(UserError, match=topic):
        admin.purge({Partition(topic, 0): 0})


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_an_admin_reports_an_outage_and_works_after_it(faulty_kafka, admin, topic, fault):
    def purge_for_ever():
        while True:
            admin.purge({Partition(topic, 0): 0})

    admin.create(topic, 1, None, {})
    with ThreadPoolExecutor() as pool:
        purging = pool.submit(purge_for_ever)
        faulty_kafka.create_topic()  # meanwhile, the purging gets under way
        getattr(faulty_kafka, fault)()
        assert isinstance(purging.exception(30), Unreachable)
    with pytest.raises(Unreachable):
        admin.settings(topic)
    with pytest.raises(Unreachable):
        admin.create(topic, 1, None, {})
    faulty_kafka.thaw()
    faulty_kafka.start()
    assert admin.settings(topic)["cleanup.policy"] == "delete"
