"""A member of a consumer group on kafka-python's protocol.

`KafkaConsumer` would fetch, drop a join that ends between two polls, and hide why a connection failed.
"""

import contextlib
import math
import time
from concurrent.futures import wait
from typing import Any

from kafka import errors
from kafka.protocol.consumer import HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment, ConsumerProtocolSubscription

from monitor.config.kafka import KafkaConfig
from monitor.kafka.admin import partitions_of
from monitor.kafka.client import TIMEOUT, AccessDenied, Unreachable
from monitor.kafka.cluster import ASSIGNOR, HEARTBEAT_INTERVAL
from monitor.kafka.membership import NOTHING, STEP, check_admission
from monitor.kafka.python.assignment import Claim, assign
from monitor.kafka.python.brokers import GROUP, BrokerError, Brokers, Sent, check

NO_GENERATION = -1
LEAVE_TIMEOUT = 1.5  # seconds


def leave(brokers: Brokers, group: str, member_id: str | None) -> None:
    """If this fails, the member's session runs out instead."""
    if member_id:
        brokers.limit(LEAVE_TIMEOUT)
        with contextlib.suppress(Unreachable, AccessDenied, BrokerError):
            request = LeaveGroupRequest(group_id=group, member_id=member_id, max_version=2)
            brokers.ask(brokers.coordinator(GROUP, group), request)


class PythonMember:
    def __init__(self, config: KafkaConfig, group: str, topic: str, session: float) -> None:
        self._brokers = Brokers(config)
        self._group = group
        self._topic = topic
        self._session = session
        self._coordinator: str | None = None
        self._id = ""
        self._generation = NO_GENERATION
        self._assigned = NOTHING
        self._must_join = True
        self._pending: Sent | None = None  # a join or a sync, which wait for the other members
        self._syncing = False
        self._pending_until = -math.inf
        self._heartbeat_at = -math.inf

    def poll(self) -> frozenset[int] | None:
        try:
            self._coordinator = self._coordinator or self._brokers.coordinator(GROUP, self._group)
            if self._must_join:
                return self._rebalance(self._coordinator)
            self._heartbeat(self._coordinator)
            return self._assigned
        except BrokerError as error:
            check_admission(self._group, error.code)
            if error.kind in (errors.UnknownMemberIdError, errors.IllegalGenerationError):
                if error.kind is errors.UnknownMemberIdError:
                    self._id = ""
                self._generation, self._assigned, self._must_join = NO_GENERATION, NOTHING, True
                return NOTHING
            if error.kind in (errors.RebalanceInProgressError, errors.MemberIdRequiredError):
                self._must_join = True
                return None
        except (Unreachable, AccessDenied):  # each new connection reads the credentials again
            pass
        self._coordinator = None
        time.sleep(STEP)
        return None

    def close(self) -> None:
        with contextlib.closing(self._brokers):
            leave(self._brokers, self._group, self._id)

    def _heartbeat(self, coordinator: str) -> None:
        if (early := self._heartbeat_at + HEARTBEAT_INTERVAL - time.monotonic()) > 0:
            time.sleep(min(early, STEP))
            return
        now = time.monotonic()
        request = HeartbeatRequest(group_id=self._group, generation_id=self._generation, member_id=self._id)
        check(self._brokers.ask(coordinator, request).error_code)
        self._heartbeat_at = now

    def _rebalance(self, coordinator: str) -> frozenset[int] | None:
        if self._pending is None:
            self._send(coordinator, self._join_request(), syncing=False)
            return None
        if wait([self._pending.response], STEP).not_done and time.monotonic() < self._pending_until:
            return None
        sent, self._pending = self._pending, None
        response = self._brokers.receive(sent, timeout=0)
        if not self._syncing and response.error_code in (0, errors.MemberIdRequiredError.errno):
            self._id = response.member_id
        check(response.error_code)
        if not self._syncing:
            self._generation = response.generation_id
            self._send(coordinator, self._sync_request(response.members), syncing=True)
            return None
        given = (
            ConsumerProtocolAssignment.decode(response.assignment).partitions() if response.assignment else []
        )
        assigned = frozenset(number for topic, number in given if topic == self._topic)
        self._must_join = bool(self._assigned - assigned)  # the next round hands over what was given up
        self._assigned = assigned
        return assigned

    def _send(self, coordinator: str, request: Any, *, syncing: bool) -> None:
        # On a connection of its own, or a request to leave would wait behind it.
        self._pending = self._brokers.send(coordinator, request, purpose="rebalance")
        self._syncing = syncing
        self._pending_until = time.monotonic() + self._session + TIMEOUT

    def _join_request(self) -> Any:
        owned = ConsumerProtocolSubscription.TopicPartition(
            topic=self._topic, partitions=sorted(self._assigned)
        )
        subscription = ConsumerProtocolSubscription(
            version=2,
            topics=[self._topic],
            user_data=b"",
            owned_partitions=[owned] if self._assigned else [],
            generation_id=self._generation,
        )
        return JoinGroupRequest(
            group_id=self._group,
            session_timeout_ms=round(self._session * 1000),
            rebalance_timeout_ms=round(self._session * 2000),
            member_id=self._id,
            group_instance_id=None,
            protocol_type="consumer",
            protocols=[
                JoinGroupRequest.JoinGroupRequestProtocol(name=ASSIGNOR, metadata=subscription.encode())
            ],
            max_version=7,
        )

    def _sync_request(self, members: list[Any]) -> Any:
        """Only the leader is told the members."""
        shares = {}
        if members:
            if not (partitions := partitions_of(self._brokers, self._topic, "Describe")):
                raise Unreachable(f"The topic {self._topic} does not exist")
            shares = assign(len(partitions), {each.member_id: self._claim(each.metadata) for each in members})
        return SyncGroupRequest(
            group_id=self._group,
            generation_id=self._generation,
            member_id=self._id,
            assignments=[
                SyncGroupRequest.SyncGroupRequestAssignment(
                    member_id=member,
                    assignment=ConsumerProtocolAssignment(0, [(self._topic, share)], b"").encode(),
                )
                for member, share in shares.items()
            ],
            max_version=4,
        )

    def _claim(self, metadata: bytes) -> Claim:
        subscription = ConsumerProtocolSubscription.decode(metadata)
        owned = [each for each in subscription.owned_partitions or () if each.topic == self._topic]
        return Claim(subscription.generation_id, [number for each in owned for number in each.partitions])
