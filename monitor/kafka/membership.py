"""Keeps a member of either library in its group, and decides how long its assignment is believed."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Protocol

from monitor.errors import UserError
from monitor.kafka.admin import partitions_of
from monitor.kafka.client import AccessDenied, Client, Unreachable
from monitor.kafka.cluster import HEARTBEAT_INTERVAL, denied

log = logging.getLogger(__name__)

STUCK_AFTER = 120.0  # seconds without a call of `owned`
STEP = 0.25  # seconds that a member's poll may wait
RETRY_AFTER = 1.0
NOTHING: frozenset[int] = frozenset()

GROUP_DENIED = 30
BAD_TERMS = {  # by the error code of Kafka's protocol
    23: "other programs use a group of this name",
    24: "its name is not valid",
    26: "the session timeout is outside the broker's group.min.session.timeout.ms and "
    "group.max.session.timeout.ms",
    81: "it is full; see the broker's group.max.size",
}


class Member(Protocol):
    """One stay in the group, for one thread. Any exception ends it."""

    def poll(self) -> frozenset[int] | None:
        """Work for about a STEP. Returns the assignment, or None while that is in doubt."""

    def close(self) -> None:
        """Leave the group."""


def check_admission(group: str, code: int) -> None:
    """Raise for an error code with which a broker keeps a member out for good."""
    if code == GROUP_DENIED:
        raise denied(f"the group {group}", "Read")
    if code in BAD_TERMS:
        raise UserError(f"Kafka does not let this worker join the group {group}: {BAD_TERMS[code]}")


def cluster_answers(connect: Callable[[], Client]) -> bool:
    with contextlib.suppress(Unreachable, AccessDenied), contextlib.closing(connect()) as client:
        client.describe([])
        return True
    return False


class GroupMembership:
    def __init__(
        self, connect: Callable[[], Client], join: Callable[[], Member], topic: str, session: float
    ) -> None:
        self._connect = connect
        self._join = join
        self._topic = topic
        self._session = session
        self._lock = threading.Lock()
        self._owned = NOTHING
        self._refusal: UserError | None = None
        self._has_joined = False
        self._void = False  # the present stay is over, whatever its member still reports
        self._asked_at = self._awake_at = self._probed_at = self._trusted_at = time.monotonic()
        self._deaf_until = -math.inf
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="kafka-membership", daemon=True)
        self._thread.start()
        # A thread of its own, as the other may wait long for a broker, which is no reason to give up.
        threading.Thread(target=self._watch, name="kafka-membership-watch", daemon=True).start()

    def owned(self) -> frozenset[int]:
        with self._lock:
            self._check_pulse()
            self._asked_at = time.monotonic()
            if refusal := self._refusal:
                raise type(refusal)(*refusal.args)
            return self._owned

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            self._void, self._owned = True, NOTHING
        self._thread.join(2)

    def _watch(self) -> None:
        while not self._closing.wait(2 * STEP):
            with self._lock:
                self._check_pulse()

    def _check_pulse(self) -> None:
        now = time.monotonic()
        if now - self._awake_at > self._session:
            log.warning("This worker stood still for longer than its session, and gives up its shards")
            # The member reports its old assignment until a heartbeat tells it better.
            self._owned, self._deaf_until = NOTHING, now + 2 * HEARTBEAT_INTERVAL
        self._awake_at = now
        if not self._void and self._is_stuck():
            log.warning("This worker is stuck, and leaves its group")
            self._void, self._owned = True, NOTHING

    def _is_stuck(self) -> bool:
        return time.monotonic() - self._asked_at > STUCK_AFTER

    def _run(self) -> None:
        while not self._closing.is_set():
            with self._lock:
                wanted = not self._closing.is_set() and not self._is_stuck()
                self._void = not wanted
            try:
                if wanted and self._topic_exists():
                    with contextlib.closing(self._join()) as member:
                        self._stay(member)
                    continue
            except Unreachable as failure:
                log.debug("The group is out of reach: %s", failure)
                self._doubt()
            except UserError as refusal:
                with self._lock:
                    self._refusal, self._owned = refusal, NOTHING
            except Exception as error:
                log.warning("The group's client failed, and is replaced: %r", error)
                self._believe(NOTHING)
            self._closing.wait(RETRY_AFTER)

    def _topic_exists(self) -> bool:
        """Also the first login, as a client says better than a member why that fails."""
        if self._has_joined:
            return True
        with contextlib.closing(self._connect()) as client:
            return bool(partitions_of(client, self._topic, "Describe"))

    def _stay(self, member: Member) -> None:
        while not self._void:
            if (assigned := member.poll()) is None:
                self._doubt()
            else:
                self._has_joined, self._refusal = True, None
                self._believe(assigned)
                self._probed_at = self._trusted_at = time.monotonic()

    def _doubt(self) -> None:
        """While all of Kafka is away, nobody is evicted. While it answers, a rebalance may wait one session
        for a dead member; a longer silence means that the group goes on without this one.
        """
        if self._owned and time.monotonic() - self._probed_at > self._session / 4:
            if not cluster_answers(self._connect):
                self._trusted_at = time.monotonic()
            elif time.monotonic() - self._trusted_at > 2 * self._session:
                log.warning("The group's coordinator is silent, so this worker gives up its shards")
                self._believe(NOTHING)
            self._probed_at = time.monotonic()

    def _believe(self, assigned: frozenset[int]) -> None:
        with self._lock:
            self._check_pulse()
            if not self._void and time.monotonic() > self._deaf_until:
                self._owned = assigned
