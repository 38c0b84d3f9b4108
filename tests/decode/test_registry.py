"""Records are written by Confluent's own serializers."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

from monitor.decode.decoder import Decoder
from monitor.decode.schemas import RegistryUnavailable
from monitor.errors import UserError
from monitor.registry import connect
from tests.decode.helpers import column, decode, model
from tests.decode.schemas import RegistryServer, protobuf_classes, serialize

TIME = datetime(2026, 1, 2, tzinfo=UTC)
Prediction, Label = protobuf_classes()
EVENTS = {
    "avro": {
        "id": "7",
        "timestamp": TIME,
        "score": 0.7,
        "sex": "male",
        "income": Decimal("2.57"),
        "tags": {},
    },
    "json": {"id": 7, "timestamp": TIME.isoformat(), "score": 0.7, "sex": "male", "income": 2.57},
    "protobuf": Prediction(
        id=7, timestamp=TIME, score=0.7, person={"sex": "male"}, income={"value": b"\1\1", "scale": 2}
    ),
}


@pytest.fixture
def server():
    with RegistryServer() as registry:
        yield registry


def decoder_for(server, stream="predictions", sex="sex", **registry):
    config = model(format={"registry": {"url": server.url} | registry}, groups={"sex": {"field": sex}})
    return Decoder("credit", config, stream, schemas=connect(config.format))


@pytest.mark.parametrize("kind", EVENTS)
@pytest.mark.parametrize("options", [{}, {"schema.id.serializer": header_schema_id_serializer}])
def test_each_kind_with_its_id_in_the_value_or_a_header(server, kind, options):
    value, headers = serialize(server, kind, EVENTS[kind], **options)
    assert bool(headers) == bool(options)
    decoder = decoder_for(server, sex="person.sex" if kind == "protobuf" else "sex")
    events = decode(value, value[:-1], decoder=decoder, headers=[headers] * 2)
    assert events.frame.select("id", "time", "score", "group:sex", "feature:income").rows() == [
        ("7", TIME.timestamp() * 1000, 0.7, "male", 2.57)
    ]
    assert events.rejections == [(1, "not_json" if kind == "json" else "bad_encoding")]


def test_protobuf_zeros_are_values_and_unset_messages_are_not(server):
    value, _ = serialize(server, "protobuf", Prediction(id=1, score=0, person={}))
    events = decode(value, decoder=decoder_for(server, sex="person.sex"))
    assert events.frame.select("score", "group:sex", "feature:region", "timed").rows() == [
        (0, "female", None, False)
    ]
    value, _ = serialize(server, "protobuf", Label(id=1, label=False))
    assert column(decode(value, decoder=decoder_for(server, "labels")), "label") == ["false"]


def test_avro_with_a_reference(server):
    person = {"type": "record", "name": "a.Person", "fields": [{"name": "sex", "type": "string"}]}
    fields = [{"name": "score", "type": ["null", "float"]}, {"name": "person", "type": "a.Person"}]
    server.register("person", {"schema": json.dumps(person)})
    references = [{"name": "a.Person", "subject": "person", "version": 1}]
    schema = json.dumps({"type": "record", "name": "Event", "fields": fields})
    server.register("event", {"schema": schema, "references": references})
    value = b"\0\0\0\0\2" + b"\2\x33\x33\x33\x3f" + b"\2f"
    events = decode(value, decoder=decoder_for(server, sex="person.sex"), keys=[b"k"])
    assert events.frame.select("score", "group:sex").rows() == [(0.7, "f")]


def test_one_topic_may_mix_kinds_and_each_schema_is_fetched_once(server):
    values = [serialize(server, kind, EVENTS[kind])[0] for kind in ("avro", "json")] + [EVENTS["json"]]
    decoder, server.reads = decoder_for(server), 0
    for _ in range(2):
        assert column(decode(*values * 2, decoder=decoder), "score") == [0.7] * 6
    assert server.reads == 2


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001, "message": "store"}),
        (429, b""),
        (404, b"<html>no such host</html>"),
        (200, b"<html>sign in</html>"),
        (200, {}),
    ],
)
def test_an_outage_rejects_nothing_and_the_batch_can_be_tried_again(server, failure):
    value, _ = serialize(server, "avro", EVENTS["avro"])
    decoder, server.failure = decoder_for(server), failure
    with pytest.raises(RegistryUnavailable, match=server.url):
        decode(value, decoder=decoder)
    server.failure = None
    assert column(decode(value, decoder=decoder), "id") == ["7"]


def test_a_stopped_registry_holds_up_only_new_schemas():
    with RegistryServer() as server:
        known, new = (serialize(server, kind, EVENTS[kind])[0] for kind in ("avro", "json"))
        decode(known, decoder=(decoder := decoder_for(server)))
    assert column(decode(known, decoder=decoder), "id") == ["7"]
    with pytest.raises(RegistryUnavailable):
        decode(new, decoder=decoder)


def test_credentials(server, tmp_path):
    value, _ = serialize(server, "avro", EVENTS["avro"])
    server.login = "me:right"
    with pytest.raises(RegistryUnavailable, match="username and password") as error:
        decode(value, decoder=decoder_for(server, username="me", password="hunter2"))
    assert "hunter2" not in str(error.value)
    with pytest.raises(UserError, match="secret"):
        decoder_for(server, username="me", password_file=tmp_path / "secret")
    (tmp_path / "secret").write_text("right\n")
    assert (
        decode(value, decoder=decoder_for(server, username="me", password_file=tmp_path / "secret")).read == 1
    )


def test_a_schema_that_the_registry_lacks_is_asked_for_again_later(server):
    value, decoder = b"\0\0\0\0\1" + json.dumps(EVENTS["json"]).encode(), decoder_for(server)
    assert decode(value, value, b"\0\xff\xff\xff\xff", decoder=decoder).rejected == {"unknown_schema": 3}
    assert server.reads == 1
    serialize(server, "json", EVENTS["json"])
    assert column(decode(value, decoder=decoder), "id") == ["7"]


@pytest.mark.parametrize(
    ("field", "payload", "reason"),
    [
        ({"type": "array", "items": "null"}, b"\xfe\xff\xff\xff\xff\x0f\0", "unknown_schema"),
        (["null", "Node"], b"\2" * 100_000 + b"\0", "too_deep"),
        ("string", b"\xfe\xff\xff\xff\xff\x0f", "bad_encoding"),
        ("string", b"x" * (2 << 20), "oversized"),
    ],
    ids=["endless array", "deep", "false length", "large"],
)
def test_avro_limits(server, field, payload, reason):
    schema = {"type": "record", "name": "Node", "fields": [{"name": "next", "type": field}]}
    server.register("node", {"schema": json.dumps(schema)})
    assert decode(b"\0\0\0\0\1" + payload, decoder=decoder_for(server)).rejected == {reason: 1}
