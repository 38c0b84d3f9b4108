"""Fetches schemas from a Confluent-compatible Schema Registry."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from importlib import import_module
from typing import Any
from uuid import UUID

from monitor.config.format import Format, Registry
from monitor.decode.schemas import RegistryUnavailable, Schema, SchemaSource
from monitor.errors import UserError

TIMEOUT_SECONDS = 5
_NOT_FOUND = (
    40401,
    40402,
    40403,
)  # subject, version, schema. Any other 404 may be a proxy's or a wrong path's.
_SERIALIZED = "serialized"  # Protobuf as a descriptor; the .proto text would need a compiler
# Files that every Protobuf schema may import without a reference.
_BUILT_IN = re.compile(r"(google/(?:protobuf|type)|confluent(?:/types?)?)/\w+\.proto")


def connect(config: Format) -> SchemaSource | None:
    """What a `Decoder` takes as `schemas`. Nothing is sent until a record needs a schema."""
    return _Client(config.registry) if config.registry else None


class _Client:
    def __init__(self, config: Registry) -> None:
        try:
            for module in ("fastavro", "google.protobuf"):
                import_module(module)
            from confluent_kafka.schema_registry import SchemaRegistryClient
        except ImportError:
            raise UserError("format.registry needs an extra: pip install 'gapwatch[registry]'") from None
        self._url = config.url
        try:
            self._client: Any = SchemaRegistryClient(_options(config))
        except (OSError, ValueError) as error:
            raise UserError(
                f"format.registry: cannot use its URL, password or certificate files: {error}"
            ) from None

    def fetch(self, identifier: int | UUID) -> Schema | None:
        try:
            if isinstance(identifier, UUID):
                found = self._client.get_schema_by_guid(str(identifier), fmt=_SERIALIZED)
            else:
                found = self._client.get_schema(identifier, fmt=_SERIALIZED)
            imports: dict[str, str] = {}
            self._gather(found, imports)
            if not found.schema_str:
                raise ValueError("the answer holds no schema")
        except Exception as error:  # from the network, TLS, HTTP, or a body that is not the registry's
            if getattr(error, "error_code", None) in _NOT_FOUND:
                return None
            self._client.clear_caches()  # it would keep a nonsensical answer
            status = getattr(error, "http_status_code", None)
            cause = f"HTTP {status}" if status else f"{type(error).__name__}: {error}"
            hint = "; check format.registry's username and password" if status in (401, 403) else ""
            raise RegistryUnavailable(f"the Schema Registry at {self._url} failed ({cause}){hint}") from None
        return Schema(found.schema_type or "AVRO", found.schema_str, imports)

    def _gather(self, schema: Any, imports: dict[str, str]) -> None:
        if schema.schema_type == "JSON":
            return  # read without its schema
        if schema.schema_type == "PROTOBUF":
            _gather_built_in(schema.schema_str, imports)
        for reference in schema.references or ():
            if reference.name not in imports:
                version = self._client.get_version(reference.subject, reference.version, True, _SERIALIZED)
                self._gather(version.schema, imports)
                imports[reference.name] = version.schema.schema_str


def _gather_built_in(text: str, imports: dict[str, str]) -> None:
    from google.protobuf.descriptor_pb2 import FileDescriptorProto
    from google.protobuf.message import DecodeError

    with suppress(ValueError, DecodeError, ImportError):  # the schema is then found unusable when it is read
        for name in FileDescriptorProto.FromString(b64decode(text)).dependency:
            if name not in imports and _BUILT_IN.fullmatch(name):
                package = "" if name.startswith("google") else "confluent_kafka.schema_registry."
                module = import_module(package + name.removesuffix(".proto").replace("/", ".") + "_pb2")
                built_in = b64encode(module.DESCRIPTOR.serialized_pb).decode()
                _gather_built_in(built_in, imports)
                imports[name] = built_in


def _options(config: Registry) -> dict[str, Any]:
    options: dict[str, Any] = {"url": config.url, "timeout": TIMEOUT_SECONDS, "max.retries": 0}
    if config.password:
        options["basic.auth.user.info"] = f"{config.username}:{config.password.get_secret_value()}"
    if config.password_file:
        options["basic.auth.user.info"] = f"{config.username}:{config.password_file.read_text().strip()}"
    files = {"ca": config.ca_file, "certificate": config.cert_file, "key": config.key_file}
    return options | {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
