"""What decoding needs from a Schema Registry. The network side is `monitor.registry`."""

from typing import NamedTuple, Protocol
from uuid import UUID

from monitor.errors import Failure


class RegistryUnavailable(Failure):
    """The registry gave no answer that can be trusted. Nothing was consumed: try the same batch again."""


class Schema(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str  # for Protobuf, a file descriptor in base64
    imports: dict[str, str]  # by name; each comes after those that it needs


class SchemaSource(Protocol):
    def fetch(self, identifier: int | UUID) -> Schema | None:
        """None only if the registry itself says that it has no such schema."""
