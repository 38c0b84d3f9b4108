import csv
import gzip
import io
import json
import os
import threading
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from monitor.errors import UserError
from monitor.files import csvfile, jsonlines
from monitor.files.read import read_events, read_table
from tests.decode.helpers import column, model

NAMES = ["id", "timestamp", "score", "label", "sex", "income", "region"]
ROWS = [
    ["007", "2026-03-02T15:04:00", 0.125, 1, "female", 52000.5, "São Paulo"],
    ["8", "2026-03-12T00:30:00", 0.5, 0, "male", 1234.0, 'north, "east"\nside'],
    ["9", "2026-03-31T12:00:00", 0.75, 1, "male", 7.25, "NA"],
]
TIMES = [datetime.fromisoformat(row[1]).replace(tzinfo=UTC) for row in ROWS]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def as_csv(names=NAMES, rows=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows([names, *rows])
    return text.getvalue()


def respelt(spell, *places):
    return [[spell(cell) if at in places else cell for at, cell in enumerate(row)] for row in ROWS]


def dated(spell):
    return as_csv(rows=respelt(lambda cell: spell(datetime.fromisoformat(cell).replace(tzinfo=UTC)), 1))


def as_json_lines(records=RECORDS):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_parquet(records=RECORDS):
    pl.DataFrame(records).write_parquet(data := io.BytesIO())
    return data.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "events [1]").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return save


@pytest.fixture
def read(saved):
    def events(content, stream="predictions", config=None, **needs):
        return read_events(saved(content), config or model(), stream, **needs)

    return events


def assert_clean(events):
    assert (events.rejected, events.bad_values) == ({}, {})
    assert events.frame.drop("timed", "arrived").rows() == [
        (id, time.timestamp() * 1000, score, str(label), *rest)
        for time, (id, _, score, label, *rest) in zip(TIMES, ROWS, strict=True)
    ]


SAVED = {
    "csv": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "pipes": as_csv(delimiter="|"),
    "mark and CRLF": "\ufeff" + as_csv().replace("\n", "\r\n"),
    "CR": as_csv().replace("\n", "\r"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "header in capitals": as_csv([f" {name.upper()} " for name in NAMES]),
    "stray spaces": as_csv(rows=respelt(lambda cell: f" {cell} ", *range(7))),
    "space before quotes": as_csv().replace(',"north', ', "north'),
    "empty rows": as_csv(rows=[[], ROWS[0], [" "], [""] * 7, *ROWS[1:], []]),
    "title": "Scores, March\nExported;today\n\n" + as_csv(),
    "sep line": "sep=;\n" + as_csv(delimiter=";"),
    "index column": as_csv(["", *NAMES], [[at, *row] for at, row in enumerate(ROWS)]),
    "separator after each row": as_csv(rows=[[*row, ""] for row in ROWS]),
    "totals": as_csv() + "Total,,1.375,2,,,\n",
    "decimal commas": as_csv(rows=respelt(lambda n: f"{n:g}".replace(".", ","), 2, 5), delimiter=";"),
    "thousands commas": as_csv(rows=respelt(lambda n: f"{n:,g}", 5)),
    "thousands points": as_csv(
        rows=respelt(lambda n: f"{n:,g}".translate(str.maketrans(",.", ".,")), 2, 5), delimiter=";"
    ),
    "labels with exponents": as_csv(rows=respelt(lambda n: f"{n:.18e}", 3)),
    "labels with decimal commas": as_csv(rows=respelt(lambda n: f"{n},0", 3), delimiter=";"),
    "day first": dated(lambda time: time.strftime("%d.%m.%Y %H:%M")),
    "month first": dated(lambda time: f"{time.month}/{time.day}/26 {time:%I:%M %p}"),
    "year first": dated(lambda time: time.strftime("%Y/%m/%d %H:%M:%S")),
    "month name": dated(lambda time: time.strftime("%d-%b-%Y %H:%M")),
    "month name first": dated(lambda time: time.strftime("%B %d, %Y %H:%M UTC")),
    "serial dates": dated(lambda time: round(time.timestamp() / 86400 + 25569, 6)),
    "epoch": dated(lambda time: time.timestamp()),
    "json lines": as_json_lines(),
    "untidy json lines": "\ufeff" + as_json_lines().replace("\n", "\r\n \r\n").replace('"sex"', '"Sex"'),
    "parquet": as_parquet(),
    "parquet with datetimes": as_parquet([r | {"timestamp": t} for r, t in zip(RECORDS, TIMES, strict=True)]),
    "gzipped csv": gzip.compress(as_csv().encode()),
    "gzipped json lines": gzip.compress(as_json_lines().encode()),
    "gzipped parquet": gzip.compress(as_parquet()),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_events(read, way):
    assert_clean(read(SAVED[way]))


@pytest.mark.parametrize("way", ["csv", "gzipped json lines", "parquet"])
def test_a_pipe(tmp_path, way):
    os.mkfifo(path := tmp_path / "pipe")
    content = SAVED[way].encode() if way == "csv" else SAVED[way]
    threading.Thread(target=path.write_bytes, args=(content,), daemon=True).start()
    assert_clean(read_events(path, model(), "predictions"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (as_csv().replace("sex", "sexe"), "no column `sex`; the closest is `sexe`"),
        (
            as_json_lines().replace("score", "scor"),
            "no column `score` or `prediction`; the closest is `scor`",
        ),
        (as_parquet([{"ids": 1, "score": 1}]), "no column `id`; the closest is `ids`"),
        ("repaid,loan_id,score,sex\n1,1,1,f\n", "no column `id`; the closest is `loan_id`"),
        (as_csv().replace("income", "score"), "2 columns are named `score`"),
        ("id,score,sex\n1,7,f\n2,1,m\n3,9,m\n", "need a `threshold`"),
        ("id,score,sex,timestamp\n1,1,f,01/02/2026\n", "01/02/2026 may have the day or the month first"),
        ("id,score,sex,timestamp\n1,1,f,31/1/26\n2,1,f,1/31/26\n", "some dates have the day first"),
        ("id;score;sex;income\n1;1;f;1.234\n", "`income`: 1.234 may have a decimal mark"),
        ('id,score,sex\n1,1,f\n2,1,"m\n3,1,f\n', "line 3: a cell's quotes"),
        (as_csv().encode("latin-1"), "not UTF-8"),
        (as_csv().encode("utf-16"), "UTF-16"),
        (json.dumps(RECORDS), "one JSON array"),
        (json.dumps(RECORDS[0], indent=1), "one object a line"),
        (b"PK\3\4", "workbook"),
        (as_parquet()[:-20], "damaged"),
        (gzip.compress(as_csv().encode())[:-20], "cut short"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_used_says_why(read, content, message):
    with pytest.raises(UserError, match=r"events \[1\]: .*" + message):
        read(content)


def test_a_missing_file_and_a_folder(tmp_path):
    for path, message in ((tmp_path / "none", "No such file"), (tmp_path, "directory")):
        with pytest.raises(UserError, match=message):
            read_table(path)


def test_what_the_caller_does_not_need_may_be_absent(read):
    assert read("id,score\n1,0.5\n", need_groups=False).frame.rows() == [("1", 0, False, 0, 0.5)]
    assert read("id,label,timestamp\n1,1,\n", "labels").frame.rows() == [("1", 0, False, 0, "1")]
    assert read("id,label\n", "labels").read == 0
    assert read("score,sex,timestamp\n1,f,01/02/2026\n", need_ids=False).frame.height == 1
    with pytest.raises(UserError, match="`label`"):
        read("id,score,sex\n1,1,f\n", need_labels=True)


def test_a_feature_that_the_file_lacks_is_named(read):
    assert read(as_csv().replace("income", "incme")).absent == ["income"]
    assert read(as_json_lines()).absent == read("id,label\n1,1\n", "labels").absent == []


def test_ids_that_a_spreadsheet_has_rounded_are_rejected(read):
    assert read("id;label\n1,23457E+17;1\n1.23457E+17;1\n", "labels").rejected == {"wrong_type": 2}


def test_bad_rows_are_counted(read):
    rows = ["1,1,f,2026-01-02,lots", "2,1,f,01-09-2018,", "3,1,f,x,2026-01-02,1", "4,1,5'11\",2026-01-02"]
    events = read("id,score,sex,timestamp,income\n" + "\n".join(rows))
    assert events.frame.select("id", "group:sex").rows() == [("1", "f"), ("4", "5'11\"")]
    assert (events.rejected, events.bad_values) == (
        {"ambiguous_time": 1, "bad_encoding": 1},
        {"feature:income": 1},
    )
    events = read(as_json_lines() + "oops\n" + json.dumps({"id": "x" * (10 << 20)}) + "\n" + as_json_lines())
    assert (events.frame.height, events.rejected) == (6, {"not_json": 1, "oversized": 1})


def test_stray_quotes_do_not_swallow_rows(read):
    events = read("id,sex,score\n" + "".join(f"{n},5'{n}\",1\n" for n in range(4)))
    assert column(events, "group:sex") == [f"5'{n}\"" for n in range(4)]


@pytest.mark.parametrize("write", [as_json_lines, lambda rows: as_csv(rows=[row.values() for row in rows])])
def test_the_size_of_the_parts_changes_nothing(read, monkeypatch, write):
    changes = [{"id": 5, "label": None, "income": None}, {}, {"id": 2**70, "label": 1.0, "income": "lots"}]
    content = write([record | change for change in changes for record in RECORDS * 5])
    whole = read(content)
    for module in (csvfile, jsonlines):
        monkeypatch.setattr(module, "BLOCK_BYTES", 200)
    parts = read(content)
    assert_frame_equal(parts.frame, whole.frame)
    assert (parts.frame.height, parts.bad_values) == (45, {"feature:income": 15})


def test_a_gzip_bomb_is_refused(read):
    with pytest.raises(UserError, match="unpacks to over 200 times"):
        read(gzip.compress(b"id,score,sex\n" + b"1,1,f\n" * 2_000_000))


def test_an_endless_line_is_refused(read):
    with pytest.raises(UserError, match="longer than 1 MiB"):
        read("id,score,sex\n" + "x" * (10 << 20))


@pytest.mark.parametrize("write", [as_json_lines, as_parquet])
def test_nested_fields(read, saved, write):
    content = write([{"id": 1, "p": [0.1, 0.9], "person": {"sex": "f"}}])
    config = model(fields={"score": "p.1"}, groups={"sex": {"field": "person.sex"}})
    assert read(content, config=config).frame.select("score", "group:sex").rows() == [(0.9, "f")]
    assert read_table(saved(content)).columns == ["id", "p", "person.sex"]


def test_a_raw_table_keeps_text_but_spells_numbers_plainly(saved):
    path = saved("Report\n\nkey;amount;note\n007;1.234,5;a,b\n008;2;c\n")
    assert read_table(path).rows() == [("007", "1234.5", "a,b"), ("008", "2", "c")]
    assert read_table(path, ["KEY", "absent"]).to_dict(as_series=False) == {"KEY": ["007", "008"]}
    with pytest.raises(UserError, match="line 3"):
        read_table(saved("id,b\n1,2\n1,2,3\n"))


def test_a_file_of_several_models(read):
    content = "id,score,sex,model\n1,1,f,Credit\n2,1,f,fraud\n3,1,f,\n"
    config = model(format={"model_field": "model"})
    events = read(content, config=config, model_name="credit")
    assert (column(events, "id"), events.rejected) == (["1"], {"no_model": 1})
    for name, message in ((None, "several models"), ("loans", "no row has `loans`")):
        with pytest.raises(UserError, match=message):
            read(content, config=config, model_name=name)


def with_times(*times):
    return "id,score,label,sex,timestamp\n" + "".join(f"{n},1,1,f,{time}\n" for n, time in enumerate(times))


JANUARY = [f"2027-01-{day:02d}" for day in range(1, 31)]


@pytest.mark.parametrize(
    ("stream", "others", "strays"),
    [
        ("predictions", ["2099-01-05"], 1),
        ("predictions", ["2028-03-05"], 1),
        ("predictions", ["1970-01-01", "2040-01-05"], 1),
        ("predictions", ["2050-01-01", *["2099-12-31"] * 9], 10),
        ("predictions", ["2027-12-31"], 0),
        ("predictions", ["2029-01-01", "2029-01-02", "2029-01-03"], 0),
        ("predictions", ["2099-01-01"] * 40, 0),
        ("labels", ["2029-06-01"], 0),
        ("labels", ["2099-01-05"], 1),
    ],
)
def test_rows_dated_far_after_the_rest_are_set_aside(read, stream, others, strays):
    events = read(with_times(*others, *JANUARY), stream)
    assert (events.rejected["stray_time"], events.read) == (strays, 30 + len(others))
    last = sorted(JANUARY + others)[-1 - strays]
    assert events.frame["time"].max() == datetime.fromisoformat(last).replace(tzinfo=UTC).timestamp() * 1000


def test_a_stray_row_that_needs_no_time_loses_only_that(read):
    events = read(with_times("2099-01-05", *JANUARY), need_ids=False)
    assert (events.rejected, column(events, "timed")) == ({}, [False] + [True] * 30)
    assert events.frame["time"][0] == 0


def test_a_regression_file(read):
    rows = "id;prediction;label;sex\n1;1.234,5;-7,25;f\n2;high;1;f\n3;true;1;f\n4;250;;m\n"
    events = read(rows, config=model(task="regression"))
    assert events.frame.select("prediction", "label").rows() == [(1234.5, -7.25), (250, None)]
    assert events.rejected == {"wrong_type": 2}


def test_a_multiclass_file_needs_predictions(read):
    with pytest.raises(UserError, match="no column `prediction`"):
        read(as_csv(), config=model(task="multiclass", classes=["a", "b", "c"]))


@pytest.mark.parametrize("title", ["", "Report,,,\nExported,today,,\n"])
@pytest.mark.parametrize("header", ["p,y,g,2019", ",y,g,2019", "p,y,,2019"])
def test_a_row_of_words_is_not_taken_for_the_header(saved, title, header):
    table = read_table(saved(f"{title}{header}\n0.5,1,a,3\n0.6,true,a,NA\n"))
    assert (table.columns, table.height) == ([name for name in header.split(",") if name], 2)


def test_a_damaged_parquet_page_does_not_end_the_process(capfd):
    """The fuzzer wrote this file. Polars' reader asks for exabytes of memory on it, and aborts."""
    with pytest.raises(UserError, match="damaged"):
        read_table(Path(__file__).with_name("damaged.parquet"))
    assert capfd.readouterr().err == ""


def test_a_column_that_is_nothing_like_it_is_no_hint(tmp_path):
    (tmp_path / "f.csv").write_text("repaid,score,sex\n1,1,f\n")
    with pytest.raises(UserError, match=r"no column `id`$"):
        read_events(tmp_path / "f.csv", model(), "predictions")
