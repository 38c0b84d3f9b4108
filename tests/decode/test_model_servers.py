import base64
import gzip
from itertools import permutations

import pytest

from monitor.decode.decoder import Decoder
from monitor.decode.formats.tensors import MAX_BODY_BYTES, MAX_ROWS
from monitor.times import MINUTE
from tests.decode.helpers import (
    NOW,
    RECORDED,
    cloud_event,
    column,
    decode,
    encoded,
    model,
    structured,
    tensor,
)

REQUEST = {"id": "loan-7", "inputs": [tensor("x", [2, 2], [1, 52000, 2, 71000])]}
RESPONSE = {"model_name": "credit", "model_version": "4", "outputs": [tensor("score", [2, 1], [0.2, 0.9])]}
ROWS = [("loan-7:0", "4", 0.2, "1", 52000), ("loan-7:1", "4", 0.9, "2", 71000)]
ASKED, ANSWERED = cloud_event("request", REQUEST), cloud_event("response", RESPONSE)


def server(type="kserve", waiting=None, fields=None, groups=("sex",), **options):
    format = {"type": type, "model": "credit", "columns": ["sex", "income"]} | options
    groups = groups if isinstance(groups, dict) else list(groups)
    config = model(format=format, fields=fields or {}, groups=groups)
    return Decoder("loans", config, "predictions", waiting=waiting, secret=b"s")


def feed(decoder, *records, **options):
    values, headers = zip(*records, strict=True)
    return decode(*values, decoder=decoder, headers=headers, **options)


def rows(events):
    return events.frame.select("id", "version", "score", "group:sex", "feature:income").rows()


MODES = {
    "binary": lambda value, headers: (value, headers),
    "gzipped": lambda value, headers: (gzip.compress(value), headers),
    "structured": structured,
    "base64": lambda value, headers: structured(value, headers, data_base64=base64.b64encode(value).decode()),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("halves", [(ASKED, ANSWERED), (ANSWERED, ASKED)], ids=["in order", "reversed"])
def test_halves_pair_in_either_order_across_a_restart(mode, halves):
    waiting = {}
    assert feed(server(waiting=waiting), MODES[mode](*halves[0])).read == 0
    events = feed(server(waiting=waiting), MODES[mode](*halves[1]))
    assert rows(events) == ROWS
    assert events.frame.select("time", "timed", "record").rows() == [(1_788_256_801_000, True, 0)] * 2


def test_repeats_count_once_and_are_not_lone():
    for order in set(permutations([0, 0, 1, 1])):
        decoder = server()
        events = feed(
            decoder, *((ASKED, ANSWERED)[at] for at in order), times=[RECORDED + n for n in range(4)]
        )
        assert (rows(events), events.rejected) == (ROWS, {})
        assert decoder.expire(NOW * 2).rejected == {}


def test_lone_halves_expire_and_are_counted():
    decoder = server(waiting=(waiting := {}))
    feed(
        decoder,
        ASKED,
        ANSWERED,
        cloud_event("request", REQUEST, "r2"),
        cloud_event("response", RESPONSE, "r3"),
    )
    assert decoder.expire(RECORDED + 10 * MINUTE).rejected == {}
    assert decoder.expire(RECORDED + 10 * MINUTE + 1).rejected == {"lone_request": 1, "lone_response": 1}
    assert waiting == {}


def test_what_waits_shows_no_id_or_value():
    feed(server(waiting=(waiting := {})), cloud_event("request", REQUEST, "request-name"))
    [stored] = [key + value for key, value in waiting.items()]
    assert not any(text in stored for text in (b"request-name", b"loan-7", b"52000"))


@pytest.mark.parametrize(
    ("asked", "answered", "score"),
    [
        ({"instances": [["f", 5]]}, {"predictions": [0.7]}, "predictions"),
        ({"instances": [["f", 5]]}, {"predictions": [[0.3, 0.7]]}, "predictions.1"),
        ({"inputs": [["f", 5]]}, {"predictions": [{"p": 0.7}]}, "p"),
        ({"inputs": [tensor("x", [2], ["f", 5])]}, {"outputs": [tensor("p", [1, 2], [[0.3, 0.7]])]}, "p.1"),
        (
            {"inputs": [tensor("x", [1, 2], [["f", 5]])], "outputs": [{"name": "p"}]},
            {"id": "made up", "outputs": [tensor("p", [1], [0.699999988079071], "FP32")]},
            "p",
        ),
    ],
)
def test_bodies_with_positions(asked, answered, score):
    events = feed(
        server(fields={"score": score}), cloud_event("request", asked), cloud_event("response", answered)
    )
    assert rows(events) == [("r1", None, 0.7, "f", 5)]


@pytest.mark.parametrize(
    "asked",
    [
        {"instances": [{"id": 8, "sex": "f"}, {"id": 9, "sex": "m"}]},
        {"inputs": {"id": [8, 9], "sex": ["f", "m"]}},
        {"inputs": [tensor("id", [2, 1], [8, 9], "INT64"), tensor("sex", [2], ["f", "m"], "BYTES")]},
    ],
)
def test_bodies_with_names(asked):
    events = feed(server(columns=[]), cloud_event("request", asked), ANSWERED)
    assert rows(events) == [("8", "4", 0.2, "f", None), ("9", "4", 0.9, "m", None)]


def test_logged_headers_give_an_attribute_or_an_id():
    decoder = server(fields={"id": "metadata.x-loan"}, groups={"sex": {"field": "metadata.X-Sex"}})
    asked = cloud_event("request", REQUEST, metadata='{"X-Sex": ["f"], "X-Loan": ["L"]}')
    assert feed(decoder, asked, ANSWERED).frame.select("id", "group:sex").rows() == [
        ("L:0", "f"),
        ("L:1", "f"),
    ]


@pytest.mark.parametrize(
    "other", [{"inferenceservicename": "fraud"}, {"component": "transformer"}, {"type": "x"}]
)
def test_other_services_and_components_are_not_read(other):
    events = feed(server(), cloud_event("request", b"not even JSON", **other), ASKED, ANSWERED)
    assert (rows(events), events.read) == (ROWS, 2)


def test_the_id_that_the_server_gave_can_be_chosen():
    events = feed(
        server(fields={"id": "response.id"}), ASKED, cloud_event("response", RESPONSE | {"id": "s"})
    )
    assert column(events, "id") == ["s:0", "s:1"]


def test_responses_alone():
    decoder = server(responses_only=True, waiting=(waiting := {}))
    assert column(feed(decoder, ASKED, ANSWERED), "id") == ["r1:0", "r1:1"]
    assert waiting == {}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"inputs": [tensor("x", [2, 2], [1, 2, 3])]}, "bad_encoding"),
        ({"inputs": [tensor("x", [2, 3], [1] * 6)]}, "bad_encoding"),
        ({"inputs": [tensor("x", [3, 2], [1] * 6)]}, "bad_encoding"),
        ({"inputs": [tensor("x", [10**12, 2], [])]}, "bad_encoding"),
        ({"error": "no"}, "bad_encoding"),
        pytest.param({"instances": [[1, 2]] * (MAX_ROWS + 1)}, "oversized", id="rows"),
        pytest.param(gzip.compress(b" " * 4 * MAX_BODY_BYTES), "oversized", id="gzip bomb"),
    ],
)
def test_a_bad_request_costs_only_itself(body, reason):
    bad = cloud_event("response", RESPONSE, "r2"), cloud_event("request", body, "r2")
    events = feed(server(), ASKED, *bad, ANSWERED)
    assert (rows(events), events.rejections) == (ROWS, [(2, reason)])


def test_a_bad_row_costs_only_itself():
    answer = cloud_event("response", {"outputs": [tensor("score", [2], [None, 0.9])]})
    events = feed(server(), ASKED, answer)
    assert (column(events, "id"), events.rejections) == (["loan-7:1"], [(1, "no_prediction")])


@pytest.mark.parametrize("step", [1, -1])
def test_mlserver(step):
    records = [
        (encoded(REQUEST | {"id": "overridden"}), [("mlserver-model", b"credit")]),
        (encoded(REQUEST), [("mlserver-model", b"fraud")]),
        (encoded(RESPONSE | {"model_name": "fraud"}), []),
        (encoded(RESPONSE), []),
    ]
    events = feed(server("mlserver"), *records[::step], keys=[b"loan-7"] * 4, times=[5, 6, 7, 8][::step])
    assert (rows(events), events.read, column(events, "time")) == (ROWS, 2, [8, 8])


def test_a_key_can_be_used_again_once_it_was_answered():
    pair = [(encoded(REQUEST), [("mlserver-model", b"credit")]), (encoded(RESPONSE), [])]
    events = feed(server("mlserver"), *pair, *pair[::-1], keys=[b"loan-7"] * 4, times=[1, 2, 4, 3])
    assert (rows(events), column(events, "time")) == (ROWS * 2, [2, 2, 4, 4])


def test_labels_of_a_served_model_are_plain_events():
    config = model(format={"type": "kserve", "model": "credit"})
    assert column(decode({"id": "loan-7:1", "label": 1}, config=config, stream="labels"), "label") == ["1"]
