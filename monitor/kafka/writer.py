"""What the writers of both libraries promise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from monitor.kafka.client import Partition
from monitor.kafka.cluster import Outgoing, interrupted


class BaseWriter(ABC):
    def __init__(self, transactional_id: str) -> None:
        self._id = transactional_id
        self._usable = True

    def write(self, records: Sequence[Outgoing]) -> dict[Partition, int]:
        if not self._usable:
            raise interrupted(self._id, "the writer has failed or is closed")
        if not records:
            return {}
        # After any failure, a further commit could take the records of this transaction with it.
        self._usable = False
        ends = self._transact(records)
        self._usable = True
        return ends

    def close(self) -> None:
        self._usable = False
        self._disconnect()

    @abstractmethod
    def _transact(self, records: Sequence[Outgoing]) -> dict[Partition, int]: ...

    @abstractmethod
    def _disconnect(self) -> None: ...
