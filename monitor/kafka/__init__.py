"""Everything that talks to Kafka. It knows topics and bytes, and nothing of models.

reader, sample       what the commands read with
producer             what they write with, dead letters included
client               the interface beneath those, implemented in python/ and librdkafka/
"""

from monitor.kafka.client import AccessDenied, Batch, Partition, Unreachable
from monitor.kafka.producer import DeadLetters, Producer
from monitor.kafka.progress import GAP_REASONS, Gap, PartitionStatus
from monitor.kafka.reader import Checkpoint, Polled, Reader, Status
from monitor.kafka.sample import read_between, read_recent

__all__ = [
    "GAP_REASONS",
    "AccessDenied",
    "Batch",
    "Checkpoint",
    "DeadLetters",
    "Gap",
    "Partition",
    "PartitionStatus",
    "Polled",
    "Producer",
    "Reader",
    "Status",
    "Unreachable",
    "read_between",
    "read_recent",
]
