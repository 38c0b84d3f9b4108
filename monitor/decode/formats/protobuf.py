"""Protobuf, read with the writer's file descriptor."""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from monitor.decode.events import Rejected
from monitor.decode.schemas import Schema
from monitor.decode.values import UNUSABLE, widened

_MAX_INDEXES = 100


def reader(schema: Schema) -> Callable[[bytes], Any]:
    pool = descriptor_pool.DescriptorPool()
    for name, text in (*schema.imports.items(), ("(event).proto", schema.text)):
        file = FileDescriptorProto.FromString(b64decode(text, validate=True))
        file.name = name
        pool.Add(file)
    classes: dict[tuple[int, ...], Any] = {}

    def read(payload: bytes) -> Any:
        indexes, start = _message_indexes(payload)
        if indexes not in classes:
            names, level = [file.package] if file.package else [], file.message_type
            for index in indexes:
                names.append(level[index].name)
                level = level[index].nested_type
            described = pool.FindMessageTypeByName(".".join(names))
            classes[indexes] = message_factory.GetMessageClass(described)
        return _message(classes[indexes].FromString(payload[start:]))

    return read


def _message_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the file's messages follows: a count, then that many indexes, as zigzag varints."""
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(payload[:_MAX_INDEXES], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if number & 1:
                break  # negative
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), end
    raise Rejected("bad_encoding")


def _message(message: Any) -> Any:
    described = message.DESCRIPTOR
    if described.full_name == "confluent.type.Decimal":
        return f"{int.from_bytes(message.value, signed=True)}e{-message.scale}"
    if described.file.name == "google/protobuf/wrappers.proto":
        return _value(described.fields[0], message.value)
    if described.file.name in ("google/protobuf/timestamp.proto", "google/protobuf/struct.proto"):
        try:
            return json_format.MessageToDict(message)
        except ValueError:  # a time out of range, or a NaN
            return UNUSABLE
    # A plain proto3 field is left off the wire when it is 0 or false, and that is still its value.
    return {
        field.name: _field(field, getattr(message, field.name))
        for field in described.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _field(field: Any, value: Any) -> Any:
    if not field.is_repeated:
        return _value(field, value)
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {str(key): _value(field.message_type.fields_by_name["value"], value[key]) for key in value}
    return [_value(field, item) for item in value]


def _value(field: Any, value: Any) -> Any:
    match field.type:
        case FieldDescriptor.TYPE_MESSAGE | FieldDescriptor.TYPE_GROUP:
            return _message(value)
        case FieldDescriptor.TYPE_ENUM:
            return getattr(field.enum_type.values_by_number.get(value), "name", value)
        case FieldDescriptor.TYPE_FLOAT:
            return widened(value)
    return value
