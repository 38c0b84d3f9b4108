"""The names under which a cluster uses Kafka, and the settings that its topics need."""

from typing import NamedTuple

from monitor.config.cluster import ClusterConfig
from monitor.errors import UserError
from monitor.kafka import Partition
from monitor.kafka.cluster import Admin
from monitor.times import DAY, HOUR, MINUTE

# A larger value travels in pieces, so that it fits the brokers' default limit.
PIECE = 800_000
TOMBSTONES_STAY = DAY

# Its reader deletes what it has used, so nothing is lost however long the cluster stands still.
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_COMPACTED = {"cleanup.policy": "compact", "delete.retention.ms": str(TOMBSTONES_STAY)}
_TUNING = {
    "segment.bytes": str(64 << 20),
    "segment.ms": str(HOUR),
    "min.compaction.lag.ms": str(10 * MINUTE),
    "max.compaction.lag.ms": str(DAY),  # so that expired records are erased however quiet the topic is
    "max.message.bytes": str(1 << 20),
    "unclean.leader.election.enable": "false",
}


class Topic(NamedTuple):
    name: str
    partitions: int
    needs: dict[str, str]

    def __call__(self, number: int = 0) -> Partition:
        return Partition(self.name, number)


class Topics:
    def __init__(self, config: ClusterConfig) -> None:
        self._replication = config.replication_factor
        self.prefix = prefix = f"gapwatch.{config.name}."
        self.charter = Topic(prefix + "charter", 1, _KEPT)
        self.routed = Topic(prefix + "routed", config.shards, _KEPT)
        self.ledgers = Topic(prefix + "ledgers", config.shards, _COMPACTED)
        self.reports = Topic(prefix + "reports", 1, _KEPT)
        self.merged = Topic(prefix + "merged", 1, _COMPACTED)
        self.all = [self.charter, self.routed, self.ledgers, self.reports, self.merged]
        self.group = prefix + "workers"

    def writer_of(self, changelog: Partition) -> str:
        """The transactional id of a changelog's one owner."""
        return f"{changelog.topic}.{changelog.number}"

    def create(self, admin: Admin) -> None:
        """Topics that exist must not lose what gapwatch keeps in them."""
        for name, partitions, needs in self.all:
            admin.create(name, partitions, self._replication, needs | _TUNING)
            found = admin.settings(name)
            if wrong := [f"{key}={value}" for key, value in needs.items() if found.get(key) != value]:
                raise UserError(f"The topic {name} needs {' and '.join(wrong)}, or records would be lost.")


def pieces(value: bytes) -> list[bytes]:
    return [value[start : start + PIECE] for start in range(0, len(value) or 1, PIECE)]
