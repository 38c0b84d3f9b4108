import polars as pl
import pytest

from tests.decode.helpers import column, decode, model

REGRESSION = model(task="regression")
MULTICLASS = model(task="multiclass", classes=["low", "mid", "high"])


def test_regression_takes_any_finite_numbers():
    outputs = [{"prediction": -12.5, "label": 3}, {"score": 7e9}, {"prediction": "40", "label": "tall"}]
    events = decode(*({"id": 1} | output for output in outputs), config=REGRESSION)
    frame = events.frame.select("prediction", "score", "label")
    assert frame.dtypes == [pl.Float64] * 3
    assert frame.rows() == [(-12.5, None, 3), (None, 7e9, None), (40, None, None)]
    assert (events.rejected, events.bad_values) == ({}, {"label": 1})


@pytest.mark.parametrize("value", ["tall", True, [1], float("inf")])
@pytest.mark.parametrize(("stream", "role"), [("predictions", "prediction"), ("labels", "label")])
def test_regression_rejects_what_is_no_number(stream, role, value):
    good, bad = ({"id": 1, "score": 2, "sex": "f", role: each} for each in (1.5, value))
    assert decode(bad, config=REGRESSION, stream=stream).rejected == {"wrong_type": 1}
    events = decode(good, bad, config=REGRESSION, stream=stream)
    assert (column(events, role), events.rejected) == ([1.5], {"wrong_type": 1})


def test_multiclass_needs_a_prediction_and_no_threshold():
    outputs = [{"prediction": "low"}, {"prediction": 2, "score": 17}, {"score": 0.5}, {"score": 17}]
    events = decode(*({"id": 1} | output for output in outputs), config=MULTICLASS)
    assert events.frame.select("prediction", "score").rows() == [("low", None), ("2", 17)]
    assert events.rejected == {"no_prediction": 2}
