"""Schemas of a prediction event, and a Schema Registry's few endpoints to serve them."""

import base64
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import descriptor_pool, message_factory, text_format, timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

AVRO = {
    "type": "record",
    "name": "Prediction",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "score", "type": "float"},
        {"name": "sex", "type": ["null", {"type": "enum", "name": "Sex", "symbols": ["female", "male"]}]},
        {"name": "income", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "string"}}},
    ],
}

_PERSON = """
name: "person.proto" package: "shop" syntax: "proto3"
enum_type { name: "Sex" value { name: "female" number: 0 } value { name: "male" number: 1 } }
message_type { name: "Person" field { name: "sex" number: 1 type: TYPE_ENUM type_name: ".shop.Sex" } }
"""
_EVENTS = f"""
name: "events.proto" package: "shop" syntax: "proto3"
dependency: ["person.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
             "{decimal_pb2.DESCRIPTOR.name}"]
message_type {{
  name: "Label"
  field {{ name: "id" number: 1 type: TYPE_INT64 }}
  field {{ name: "label" number: 2 type: TYPE_BOOL }}
}}
message_type {{
  name: "Outer"
  nested_type {{
    name: "Prediction"
    field {{ name: "id" number: 1 type: TYPE_INT64 }}
    field {{ name: "timestamp" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }}
    field {{ name: "score" number: 3 type: TYPE_FLOAT }}
    field {{ name: "person" number: 4 type: TYPE_MESSAGE type_name: ".shop.Person" }}
    field {{ name: "income" number: 5 type: TYPE_MESSAGE type_name: ".confluent.type.Decimal" }}
    field {{ name: "region" number: 6 type: TYPE_MESSAGE type_name: ".google.protobuf.StringValue" }}
    field {{ name: "history" number: 7 type: TYPE_DOUBLE label: LABEL_REPEATED }}
  }}
}}
"""


def protobuf_classes():
    """The classes Prediction and Label, as protoc would make them."""
    pool = descriptor_pool.DescriptorPool()
    for module in (timestamp_pb2, wrappers_pb2, decimal_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in (_PERSON, _EVENTS):
        pool.AddSerializedFile(text_format.Parse(text, FileDescriptorProto()).SerializeToString())
    names = ("shop.Outer.Prediction", "shop.Label")
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


class RegistryServer:
    """Set `failure` to (status, body) to break it, and `login` to "user:password" to ask for one."""

    def __init__(self):
        self.schemas, self.failure, self.login, self.reads = [], None, None, 0
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                path = unquote(urlsplit(self.path).path)
                status, body = registry.answer(path, sent, self.headers.get("Authorization"))
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, schema):
        for known in self.schemas:
            if (known["subject"], known["schema"]) == (subject, schema["schema"]):
                return known
        number = len(self.schemas) + 1
        version = 1 + sum(known["subject"] == subject for known in self.schemas)
        names = {"subject": subject, "id": number, "version": version, "guid": str(uuid.UUID(int=number))}
        self.schemas.append(schema | names)
        return self.schemas[-1]

    def answer(self, path, sent, authorization):
        if self.failure:
            return self.failure
        if self.login and authorization != "Basic " + base64.b64encode(self.login.encode()).decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if sent and (match := re.fullmatch("/subjects/(.+?)(/versions)?", path)):
            return 200, self.register(match[1], json.loads(sent))
        self.reads += 1
        for known in self.schemas:
            version = f"/subjects/{known['subject']}/versions/{known['version']}"
            if path in (f"/schemas/ids/{known['id']}", f"/schemas/guids/{known['guid']}", version):
                return 200, known
        if path.startswith("/schemas/"):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


def serialize(server, kind, event, schema=None, **options):
    """The value and headers that Confluent's own serializer writes."""
    from confluent_kafka.schema_registry import SchemaRegistryClient, avro, json_schema, protobuf
    from confluent_kafka.serialization import MessageField, SerializationContext

    client = SchemaRegistryClient({"url": server.url})
    options = {"subject.name.strategy.type": "TOPIC"} | options
    if kind == "avro":
        serializer = avro.AvroSerializer(client, schema or json.dumps(AVRO), conf=options)
    elif kind == "json":
        serializer = json_schema.JSONSerializer('{"title": "Event", "type": "object"}', client, conf=options)
    else:
        serializer = protobuf.ProtobufSerializer(type(event), client, conf=options)
    context = SerializationContext(kind, MessageField.VALUE, [])
    return serializer(event, context), context.headers
