from contextlib import closing

from monitor.cluster.reading import Reading
from monitor.config.kafka import KafkaConfig
from monitor.kafka import Gap, Partition
from tests.services import wait_until


def test_a_partition_that_is_gone_with_its_topic_is_one_gap_however_often_its_shard_moves(kafka):
    config = KafkaConfig(bootstrap_servers=kafka.bootstrap_servers)
    partition = Partition(kafka.create_topic(partitions=2), 1)

    def take_over(checkpoint, until):
        with closing(Reading(config, [partition.topic], headers=False)) as reading:
            view, gaps = reading.view(partition.__eq__, checkpoint), []

            def is_done():
                reading.poll(0.1, 1)
                gaps.extend(view.poll().gaps)
                return reading.status.caught_up and until(view.checkpoint())

            wait_until(is_done)
            return view.checkpoint(), gaps

    kafka.produce(partition.topic, [b"a", b"b"], partition=1)
    checkpoint, _ = take_over(None, lambda it: it and it[partition.topic]["offsets"] == {"1": 2})
    kafka.delete_topic(partition.topic)
    kafka.create_topic(partition.topic, partitions=1)
    for expected in ([Gap(partition, "recreated", 2, 0)], []):
        checkpoint, gaps = take_over(checkpoint, bool)
        assert gaps == expected
