"""Everything that talks to Kafka. It knows topics and bytes, and nothing of models.

reader, sample       what the commands read with
producer             what they write with, dead letters included
cluster              transactions, a group and topics for several workers; `libraries` opens them
client               the interface beneath those, implemented in python/ and librdkafka/
"""

from monitor.kafka.client import AccessDenied, Batch, Partition, Unreachable
from monitor.kafka.cluster import Admin, Interrupted, Membership, Outgoing, Writer
from monitor.kafka.libraries import open_admin, open_membership, open_writer
from monitor.kafka.producer import DeadLetters, Producer
from monitor.kafka.progress import GAP_REASONS, Gap, PartitionStatus
from monitor.kafka.reader import Checkpoint, Polled, Reader, Status
from monitor.kafka.sample import read_between, read_recent

__all__ = [
    "GAP_REASONS",
    "AccessDenied",
    "Admin",
    "Batch",
    "Checkpoint",
    "DeadLetters",
    "Gap",
    "Interrupted",
    "Membership",
    "Outgoing",
    "Partition",
    "PartitionStatus",
    "Polled",
    "Producer",
    "Reader",
    "Status",
    "Unreachable",
    "Writer",
    "open_admin",
    "open_membership",
    "open_writer",
    "read_between",
    "read_recent",
]
