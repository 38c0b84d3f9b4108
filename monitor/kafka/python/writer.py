"""Transactions on kafka-python's protocol.

`KafkaProducer` would wait for a commit without a timeout, and leak a thread when it cannot connect.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from kafka import errors
from kafka.protocol.producer import (
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
    ProduceRequest,
)
from kafka.record.default_records import DefaultRecordBatchBuilder

from monitor.config.kafka import KafkaConfig
from monitor.kafka.client import Partition, Unreachable
from monitor.kafka.cluster import BATCH_BYTES, TRANSACTION_TIMEOUT, Outgoing, denied, interrupted, not_opened
from monitor.kafka.python.brokers import TRANSACTION, BrokerError, Brokers, by_topic, check
from monitor.kafka.writer import BaseWriter

Result = TypeVar("Result")

REQUEST_BYTES = 4 << 20
PRODUCE_TIMEOUT = 10  # seconds, which leaves time to try another leader
FIRST_PAUSE, LONGEST_PAUSE = 0.002, 0.25  # seconds between attempts
ALL_REPLICAS = -1
SEQUENCES = 2**31


class _Batch(NamedTuple):
    data: bytes
    records: int


class PythonWriter(BaseWriter):
    """Outlasts a change of leader: a batch may be sent twice, as brokers know it by its sequence number."""

    def __init__(self, config: KafkaConfig, transactional_id: str) -> None:
        super().__init__(transactional_id)
        self._brokers = Brokers(config)
        self._coordinator: str | None = None
        self._sequences: dict[Partition, int] = defaultdict(int)
        self._brokers.limit(TRANSACTION_TIMEOUT)
        try:
            self._producer_id, self._epoch = self._insist(self._fence_others)
        except BaseException as error:
            self.close()
            if isinstance(error, BrokerError):
                raise not_opened(transactional_id, error.code, error) from None
            raise

    def _transact(self, records: Sequence[Outgoing]) -> dict[Partition, int]:
        self._brokers.limit(TRANSACTION_TIMEOUT)
        unsent: dict[Partition, deque[Outgoing]] = defaultdict(deque)
        for record in records:
            unsent[record.partition].append(record)
        ends: dict[Partition, int] = {}
        batches: dict[Partition, _Batch] = {}  # one at a time for each partition, which keeps the order
        try:
            self._insist(lambda: self._begin(unsent))
            while unsent:
                room = REQUEST_BYTES
                for partition in list(unsent):
                    batches[partition] = self._pack(partition, unsent[partition])
                    if not unsent[partition]:
                        del unsent[partition]
                    if (room := room - len(batches[partition].data)) <= 0:
                        break
                self._insist(lambda: self._produce(batches, ends))
            self._insist(self._commit)
        except (Unreachable, BrokerError) as error:
            raise interrupted(self._id, error) from None
        return ends

    def _disconnect(self) -> None:
        self._brokers.close()

    def _insist(self, attempt: Callable[[], Result]) -> Result:
        pause = FIRST_PAUSE
        while True:
            try:
                return attempt()
            except (Unreachable, BrokerError) as error:
                kind = error.kind if isinstance(error, BrokerError) else errors.KafkaConnectionError
                if kind is errors.TransactionalIdAuthorizationFailedError:
                    raise denied(f"the transactional id {self._id}", "Write") from None
                busy = kind is errors.ConcurrentTransactionsError  # with the markers of the last one
                if (
                    not (busy or issubclass(kind, errors.RetriableError))
                    or self._brokers.remaining < 2 * pause
                ):
                    raise
                if not busy:
                    self._coordinator = None
                    self._brokers.forget_leaders()
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _find_coordinator(self) -> str:
        self._coordinator = self._coordinator or self._brokers.coordinator(TRANSACTION, self._id)
        return self._coordinator

    def _fence_others(self) -> tuple[int, int]:
        request = InitProducerIdRequest(
            transactional_id=self._id, transaction_timeout_ms=TRANSACTION_TIMEOUT * 1000, max_version=4
        )
        response = self._brokers.ask(self._find_coordinator(), request)
        check(response.error_code)
        return response.producer_id, response.producer_epoch

    def _begin(self, partitions: Collection[Partition]) -> None:
        request = AddPartitionsToTxnRequest(
            v3_and_below_transactional_id=self._id,
            v3_and_below_producer_id=self._producer_id,
            v3_and_below_producer_epoch=self._epoch,
            v3_and_below_topics=[
                AddPartitionsToTxnRequest.AddPartitionsToTxnTopic(
                    name=name, partitions=[p.number for p in ps]
                )
                for name, ps in by_topic(partitions).items()
            ],
            max_version=3,
        )
        _check_partitions(
            (Partition(topic.name, part.partition_index), part.partition_error_code, None)
            for topic in self._brokers.ask(self._find_coordinator(), request).results_by_topic_v3_and_below
            for part in topic.results_by_partition
        )

    def _pack(self, partition: Partition, records: deque[Outgoing]) -> _Batch:
        """Takes as many of the records as fit."""
        sequence = self._sequences[partition]
        builder = DefaultRecordBatchBuilder(2, 0, True, self._producer_id, self._epoch, sequence, BATCH_BYTES)
        count, now = 0, int(time.time() * 1000)
        while records and builder.append(count, now, records[0].key, records[0].value, ()):
            records.popleft()
            count += 1
        self._sequences[partition] = (sequence + count) % SEQUENCES
        return _Batch(bytes(builder.build()), count)

    def _produce(self, batches: dict[Partition, _Batch], ends: dict[Partition, int]) -> None:
        """Moves each batch that a leader takes from `batches` to `ends`."""
        sent = [
            self._brokers.send(address, self._produce_request({p: batches[p] for p in led}))
            for address, led in self._brokers.leaders(batches).items()
        ]
        results = []
        for each in sent:
            for topic in self._brokers.receive(each, PRODUCE_TIMEOUT).responses:
                for part in topic.partition_responses:
                    partition = Partition(topic.name, part.index)
                    results.append((partition, part.error_code, part.error_message))
                    if not part.error_code:
                        ends[partition] = part.base_offset + batches.pop(partition).records
        _check_partitions(results)

    def _produce_request(self, batches: dict[Partition, _Batch]) -> Any:
        topic_type = ProduceRequest.TopicProduceData
        entry = topic_type.PartitionProduceData
        return ProduceRequest(
            transactional_id=self._id,
            acks=ALL_REPLICAS,
            timeout_ms=PRODUCE_TIMEOUT * 1000,
            topic_data=[
                topic_type(
                    name=name, partition_data=[entry(index=p.number, records=batches[p].data) for p in ps]
                )
                for name, ps in by_topic(batches).items()
            ],
            min_version=3,
            max_version=9,  # from 12, transactions follow another protocol
        )

    def _commit(self) -> None:
        request = EndTxnRequest(
            transactional_id=self._id,
            producer_id=self._producer_id,
            producer_epoch=self._epoch,
            committed=True,
            max_version=3,
        )
        coordinator = self._find_coordinator()
        try:
            response = self._brokers.ask(coordinator, request)
        except Unreachable as failure:
            # Not repeated: were it only delayed, it could commit the first half of the next transaction.
            raise interrupted(self._id, failure) from None
        check(response.error_code)


def _check_partitions(results: Iterable[tuple[Partition, int, str | None]]) -> None:
    failed = [result for result in results if result[1]]
    for partition, code, _ in failed:
        if code == errors.TopicAuthorizationFailedError.errno:
            raise denied(f"the topic {partition.topic}", "Write")
    # A partition that was "not attempted" only suffers from the error of another.
    failed.sort(key=lambda result: result[1] == errors.OperationNotAttemptedError.errno)
    for partition, code, reason in failed:
        check(code, f"{partition}: {reason}" if reason else str(partition))
