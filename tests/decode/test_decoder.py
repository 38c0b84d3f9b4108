import random
from pathlib import Path

import pytest

from monitor.decode.events import REASONS
from monitor.decode.jsontext import MAX_DEPTH, MAX_EVENT_BYTES
from monitor.times import MINUTE
from tests.decode.fuzz import EVENT, ODD_VALUES
from tests.decode.helpers import NOW, RECORDED, column, decode, encoded, model

GOOD = {"id": "a", "score": 0.5}
TEN = 1_767_348_000_000  # 2026-01-02 10:00 UTC


def nested(depth):
    return b'{"id": "a", "score": 0.5, "unread": %s%s}' % (b"[" * (depth - 1), b"]" * (depth - 1))


def test_an_event_becomes_typed_columns():
    events = decode(EVENT | {"timestamp": "2026-01-02T10:00:00Z", "sex": " Female "})
    assert events.frame.to_dicts() == [
        {"id": "a17", "time": TEN, "timed": True, "arrived": RECORDED, "version": "3", "score": 0.71}
        | {"prediction": "1", "label": "0", "group:sex": "Female", "feature:income": 52000.5}
        | {"feature:region": "São Paulo", "record": 0}
    ]


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (None, "not_json"),
        (b"", "not_json"),
        (b'{"id": "a", "score": 0.5', "not_json"),
        (b"\xff\xfe", "not_json"),
        ([GOOD], "wrong_type"),
        (GOOD | {"id": ["a"]}, "wrong_type"),
        (GOOD | {"id": 1.2345678901234567e19}, "wrong_type"),
        (GOOD | {"id": "1.23457E+17"}, "wrong_type"),
        (GOOD | {"score": "high"}, "wrong_type"),
        (GOOD | {"score": float("inf")}, "wrong_type"),
        (GOOD | {"id": " "}, "no_id"),
        ({"score": 0.5}, "no_id"),
        ({"id": "a", "prediction": None}, "no_prediction"),
        (GOOD | {"score": float("nan")}, "no_prediction"),
        (GOOD | {"score": 640}, "needs_threshold"),
        (GOOD | {"timestamp": "01-09-2018"}, "ambiguous_time"),
        (GOOD | {"timestamp": "01-09-18 10:00:00"}, "ambiguous_time"),
        (GOOD | {"timestamp": "2026-02-30T00:00:00Z"}, "bad_time"),
        (GOOD | {"timestamp": True}, "bad_time"),
        (GOOD | {"timestamp": NOW + 10 * MINUTE + 1}, "future_time"),
        (GOOD | {"timestamp": "1969-12-31T00:00:00Z"}, "future_time"),
        (GOOD | {"timestamp": 10**40}, "future_time"),
        pytest.param(GOOD | {"unread": "x" * MAX_EVENT_BYTES}, "oversized", id="oversized"),
        pytest.param(nested(MAX_DEPTH + 1), "too_deep", id="deep"),
        pytest.param(nested(400_000), "too_deep", id="very deep"),
    ],
)
def test_a_bad_event_is_set_aside_and_costs_nothing_else(event, reason):
    events = decode(GOOD, event, GOOD | {"id": "b"})
    assert (events.rejections, events.rejected, events.read) == ([(1, reason)], {reason: 1}, 3)
    assert events.frame.select("id", "record").rows() == [("a", 0), ("b", 2)]


def test_events_at_the_limits_are_read():
    events = decode(nested(MAX_DEPTH), GOOD | {"unread": "[" * 5000}, GOOD | {"timestamp": NOW + 10 * MINUTE})
    assert events.frame.height == 3


def test_other_scores_need_a_threshold_or_a_prediction():
    assert column(decode(GOOD | {"score": 640}, config=model(threshold=600)), "score") == [640]
    assert column(decode(GOOD | {"score": 640, "prediction": "deny"}), "score") == [640]


def test_a_bad_value_costs_that_value_alone():
    incomes = ["lots", [1], float("inf"), 10**400, float("nan"), None, "12.5", 3]
    events = decode(*(GOOD | {"income": income, "sex": {}, "region": "north"} for income in incomes))
    assert column(events, "feature:income") == [None] * 6 + [12.5, 3]
    assert column(events, "feature:region") == ["north"] * 8
    assert events.bad_values == {"feature:income": 4, "group:sex": 8}


def test_broken_text_is_replaced_and_the_event_kept():
    events = decode(GOOD | {"sex": 'a\ud800"\n<b>'}, b'{"id": "b", "score": 1, "sex": "f\xff"}')
    assert column(events, "group:sex") == ['a\ufffd"\n<b>', "f\ufffd"]


@pytest.mark.parametrize("together", [True, False])
def test_ids_keep_their_meaning(together):
    ids = [17, 17.0, "17", "17.0", "007", 2**53 + 1, 10**30 + 1, "x" * 500, "1e5"]
    events = [GOOD | {"id": id} for id in ids]
    batches = [events] if together else [[event] for event in events]
    found = [id for batch in batches for id in column(decode(*batch), "id")]
    assert found == ["17"] * 4 + ["007", str(2**53 + 1), str(10**30 + 1), "x" * 500, "1e5"]


def test_id_and_time_fall_back_to_the_record():
    events = decode({"score": 1}, GOOD, {"score": 1}, keys=[b"17", b"k", b"\0\0\0\n"], times=[5, 6, -1])
    assert events.frame.select("id", "time", "timed").rows() == [
        ("17", 5, False),
        ("a", 6, False),
        ("0000000a", NOW, False),
    ]


def test_a_record_from_the_future_does_not_move_the_clock():
    events = decode(GOOD | {"timestamp": TEN}, GOOD, times=[NOW * 2] * 2)
    assert column(events, "arrived") == [NOW]
    assert events.rejections == [(1, "future_time")]


@pytest.mark.parametrize(
    ("stamp", "after_ten"),
    [
        ("2026-01-02T10:00:00.123456789Z", 123),
        ("2026-01-02T12:00:00+02:00", 0),
        ("2026-01-02T05:00:00.5-0500", 500),
        ("2026-01-02 10:00:00+00", 0),
        ("2026-01-02 10:00:01", 1000),
        ("2026-01-02 10:00:00 UTC", 0),
        ("2026-01-02T11:00:00+01:00[Europe/Paris]", 0),
        ("2026-01-02T10:00", 0),
        ("20260102T100000Z", 0),
        ("2026-01-02", -600 * MINUTE),
        (20260102, -600 * MINUTE),
        (TEN // 1000, 0),
        (TEN // 1000 + 0.123, 123),
        (str(TEN + 1), 1),
        (TEN * 1000 + 1999, 1),
        ((TEN + 123) * 10**6, 123),
    ],
)
def test_timestamps(stamp, after_ten):
    assert column(decode(GOOD | {"timestamp": stamp}), "time") == [TEN + after_ten]


def test_the_first_timestamp_of_a_batch_does_not_change_how_the_rest_are_read():
    rest = [GOOD | {"timestamp": stamp} for stamp in ("2026-9-1", "2026-09-01T24:00:00Z", "01-09-18", "17e8")]
    firsts = ("2026-01-02", "2026-01-02T10:00:00Z", "2026-01-02 10:00:00.123", "1700000000", None)
    results = [decode(GOOD | {"timestamp": first}, *rest) for first in firsts]
    assert len({(*column(events, "time")[1:], *events.rejections) for events in results}) == 1


def test_fields_by_name_or_path():
    config = model(fields={"score": "out.p.1"}, groups={"age": {"field": "person.age", "edges": [25]}})
    shapes = [{"person": {"age": 31}}, {"person.age": "32"}, {"person": 5}]
    events = decode(*({"id": 1, "out": {"p": [0.3, 0.7]}} | shape for shape in shapes), config=config)
    assert events.frame.select("score", "group:age").rows() == [(0.7, 31), (0.7, 32), (0.7, None)]


def test_a_field_whose_name_needs_escaping():
    config = model(groups={"sex": {"field": 'the "sex"'}})
    assert column(decode(GOOD | {'the "sex"': "f"}, config=config), "group:sex") == ["f"]


def test_label_events_may_carry_an_attribute_or_a_decision_instead():
    config = model(fields={"id": {"predictions": "id", "labels": "loan"}, "decision": "final", "weight": "w"})
    contents = [
        {"label": 1.0, "w": 10},
        {"sex": "f", "w": -1},
        {"final": True},
        {"label": "NA"},
        {"label": []},
    ]
    events = decode(*({"loan": 1} | content for content in contents), config=config, stream="labels")
    assert events.frame.select("label", "group:sex", "decision", "weight").rows() == [
        ("1", None, None, 10),
        (None, "f", None, None),
        (None, None, "true", None),
    ]
    assert events.rejections == [(3, "no_label"), (4, "wrong_type")]
    assert events.bad_values == {"weight": 1}


@pytest.mark.parametrize("field", ["id", "timestamp", "score", "sex"])
def test_a_value_reads_the_same_alone_as_among_others(field):
    values = random.Random(1).sample(ODD_VALUES, len(ODD_VALUES))
    events = [encoded(EVENT | {field: value}) for value in values]
    together, alone = decode(*events), [decode(event) for event in events]
    assert together.frame.drop("record").rows() == [row[:-1] for one in alone for row in one.frame.rows()]
    assert together.rejections == [(at, why) for at, one in enumerate(alone) for _, why in one.rejections]


def test_an_empty_batch_has_the_usual_columns():
    assert decode().frame.schema == decode(EVENT).frame.schema


def test_models_told_apart_by_a_field():
    config = model(format={"model_field": "meta.model"})
    ours, theirs = {"meta": {"model": "Credit"}}, {"meta": {"model": "fraud"}}
    events = decode(theirs, GOOD | theirs, b"?", {"score": 1} | ours, GOOD, config=config, keys=list("vwxyz"))
    assert events.frame.select("id", "record").rows() == [("y", 3)]
    assert events.rejections == [(2, "not_json"), (4, "no_model")]
    labels = [{"id": 1, "label": 1} | name for name in (theirs, ours, {})]
    assert column(decode(*labels, config=config, stream="labels"), "record") == [1, 2]


def test_models_told_apart_by_a_header():
    config = model(format={"model_header": "X-Model", "model": 7})
    headers = [[("x-model", b"8")], [("x-model", b"7")], None, [("x-model", b"7")]]
    events = decode(
        b"?", b"?", GOOD, {"score": 1}, config=config, headers=headers, keys=[b"a", b"b", b"c", b"d"]
    )
    assert events.frame.select("id", "record").rows() == [("d", 3)]
    assert (events.rejections, events.read) == ([(1, "not_json"), (2, "no_model")], 3)
    assert decode(GOOD, config=config, headers=headers[:1]).read == 0


@pytest.mark.parametrize(
    ("format", "advice"),
    [
        ("kserve", "name this one"),
        ("registry", "where the schemas are"),
        ({"model": "a"}, "model_field"),
        ({"registry": {"url": "https://user:hunter2@localhost"}}, "url"),
        ({"registry": {"url": "https://localhost", "password": "hunter2"}}, "username"),
    ],
)
def test_an_incomplete_format_is_refused(format, advice):
    with pytest.raises(ValueError, match=advice) as error:
        model(format=format)
    assert "hunter2" not in str(error.value)


def test_every_reason_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "events.md").read_text()
    assert [reason for reason, cause in REASONS.items() if f"| `{reason}` | {cause} |" not in page] == []
