"""Administrative requests on kafka-python."""

from collections.abc import Mapping

from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest, DeleteRecordsRequest, DescribeConfigsRequest

from monitor.kafka.admin import Refused
from monitor.kafka.client import TIMEOUT, Partition
from monitor.kafka.python.brokers import Brokers, by_topic

TOPIC = 2  # a kind of resource
BROKER_WAIT_MS = (TIMEOUT - 1) * 1000


class PythonAdminRequests(Brokers):
    def create_topic(self, topic: str, partitions: int, replication: int, configs: Mapping[str, str]) -> None:
        entry = CreateTopicsRequest.CreatableTopic
        wanted = entry(
            name=topic,
            num_partitions=partitions,
            replication_factor=replication,
            assignments=[],
            configs=[entry.CreatableTopicConfig(name=name, value=value) for name, value in configs.items()],
        )
        request = CreateTopicsRequest(topics=[wanted], timeout_ms=BROKER_WAIT_MS)
        (result,) = self.ask(self.controller(), request).topics
        _check(topic, result.error_code, result.error_message)

    def describe_configs(self, topic: str) -> dict[str, str]:
        resource = DescribeConfigsRequest.DescribeConfigsResource(
            resource_type=TOPIC, resource_name=topic, configuration_keys=None
        )
        (result,) = self._ask_any("ask", DescribeConfigsRequest, resources=[resource]).results
        _check(topic, result.error_code, result.error_message)
        return {config.name: config.value for config in result.configs if config.value is not None}

    def delete_records(self, offsets: Mapping[Partition, int]) -> None:
        topic_type = DeleteRecordsRequest.DeleteRecordsTopic
        entry = topic_type.DeleteRecordsPartition
        sent = []
        for address, led in self.leaders(offsets).items():
            topics = [
                topic_type(
                    name=name, partitions=[entry(partition_index=p.number, offset=offsets[p]) for p in ps]
                )
                for name, ps in by_topic(led).items()
            ]
            sent.append(self.send(address, DeleteRecordsRequest(topics=topics, timeout_ms=BROKER_WAIT_MS)))
        for each in sent:
            for topic in self.receive(each).topics:
                for part in topic.partitions:
                    _check(topic.name, part.error_code)


def _check(topic: str, code: int, reason: str | None = None) -> None:
    if code:
        raise Refused(topic, code, reason or errors.for_code(code).message)
