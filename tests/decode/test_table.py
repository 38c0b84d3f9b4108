import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from monitor.decode.table import decode_table
from tests.decode.helpers import column, model

DAY = int(datetime(2026, 1, 2, tzinfo=UTC).timestamp() * 1000)


def decoded(need_ids=True, config=None, **columns):
    raw = pl.DataFrame({"id": [1], "score": [0.5]} | columns)
    return decode_table(raw, config or model(), "predictions", need_ids=need_ids)


@pytest.mark.parametrize(
    ("field", "values", "name", "expected"),
    [
        ("id", pl.Series([2**64 - 1], dtype=pl.UInt64), "id", str(2**64 - 1)),
        ("id", [Decimal("17.00")], "id", "17"),
        ("id", pl.Series([uuid.UUID(int=1)], dtype=pl.Object), "id", str(uuid.UUID(int=1))),
        ("id", [b"a17"], "id", "a17"),
        ("score", pl.Series([0.7], dtype=pl.Float32), "score", 0.7),
        ("score", [Decimal("0.25")], "score", 0.25),
        ("label", [True], "label", "true"),
        ("label", pl.Series([1], dtype=pl.Float32), "label", "1"),
        ("sex", pl.Series([" f"], dtype=pl.Categorical), "group:sex", "f"),
        ("sex", [float("nan")], "group:sex", None),
        ("sex", ["NA"], "group:sex", "NA"),
        ("sex", ["e\u0301"], "group:sex", "é"),
        ("income", [[1, 2]], "feature:income", None),
        ("timestamp", [date(2026, 1, 2)], "time", DAY),
        ("timestamp", [datetime(2026, 1, 2, 1, tzinfo=ZoneInfo("Europe/Paris"))], "time", DAY),
        ("timestamp", pl.Series([DAY * 10**6], dtype=pl.Datetime("ns")), "time", DAY),
    ],
)
def test_any_dtype(field, values, name, expected):
    assert column(decoded(**{field: values}), name) == [expected]


def test_paths_through_structs_and_lists():
    config = model(fields={"score": "out.p.1"}, groups={"sex": {"field": "out.p.sex"}})
    events = decoded(config=config, out=[{"p": [0.1, 0.9]}])
    assert column(events, "score") == [0.9]
    assert "group:sex" not in events.frame.columns


def test_a_table_without_times():
    assert decoded().frame.select("time", "timed", "arrived").rows() == [(0, False, 0)]


def test_rows_need_a_time_only_if_they_are_to_be_joined():
    columns = {"id": [1, 2, None], "score": [0.5] * 3, "timestamp": ["2026-01-02", None, "soon"]}
    assert decoded(**columns).rejections == [(1, "no_time"), (2, "no_id")]
    frame = decoded(need_ids=False, **columns).frame
    assert "id" not in frame.columns
    assert frame.select("time", "timed").rows() == [(DAY, True), (0, False), (0, False)]


def test_a_table_with_none_of_the_fields():
    assert decode_table(pl.DataFrame({"x": [1, 2]}), model(), "labels").rejected == {"no_id": 2}
