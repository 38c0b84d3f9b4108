import json
import subprocess

import polars as pl
import pytest
import yaml

from monitor.cli import main
from tests import compas
from tests.daemon.process import EVERYONE, Metrics
from tests.services import require


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gapwatch(line):
    return main(line.split())


def written(tmp_path):
    text = (tmp_path / "out.prom").read_text()
    subprocess.run([require("promtool"), "check", "metrics"], input=text.encode(), check=True)
    return Metrics(text)


def test_audit_gives_propublicas_table(data_dir, tmp_path, capsys):
    options = "--label two_year_recid --score decile_score --threshold 5 --group race sex --metrics out.prom"
    assert gapwatch(f"audit {data_dir}/compas.csv {options} --baseline race=Caucasian") == 0
    assert compas.table_in(written(tmp_path), "all") == compas.TABLE
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["race", "African-American", "3,696", "1,369", "805", "990", "532"] in rows
    assert ["race", "African-American", "58.8%", "72.0%", "44.8%", "63.0%", "63.8%"] in rows
    assert "+21.4" in next(row for row in rows if row[1:2] == ["African-American"] and "to" in row)


@pytest.mark.parametrize("apart", [pytest.param(False, marks=pytest.mark.slow), True])
def test_replay_gives_propublicas_table(data_dir, tmp_path, apart):
    rows = pl.read_csv(data_dir / "compas.csv").rename({"compas_screening_date": "timestamp"})
    (rows.drop("two_year_recid") if apart else rows).write_parquet("predictions.parquet")
    rows.select("id", "two_year_recid", timestamp=pl.lit("2015-06-01")).reverse().write_ndjson("labels.jsonl")
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"models": {"m": compas.MODEL | {"windows": ["5y"]}}}))
    labels = "--labels labels.jsonl" * apart
    assert (
        gapwatch(
            f"replay --config c.yaml --predictions predictions.parquet {labels} --step 7d --metrics out.prom"
        )
        == 0
    )
    assert compas.table_in(written(tmp_path), "5y") == compas.TABLE
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    "suffix", ["csv", *(pytest.param(it, marks=pytest.mark.slow) for it in ("jsonl", "parquet"))]
)
def test_replay_finds_what_simulate_broke(tmp_path, capsys, suffix):
    assert (
        gapwatch(
            f"simulate --out . --format {suffix} --predictions 40000 --fault tpr-drop --start 2026-03-02"
        )
        == 0
    )
    files = f"--predictions predictions.{suffix} --labels labels.{suffix}"
    assert gapwatch(f"replay --config config.yaml {files} --metrics out.prom --findings out.jsonl") == 0
    assert sum(written(tmp_path).confusion("7d")) == 40_000
    changes = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    gap = next(change for change in changes if change["kind"] == "fairness_gap")
    assert (gap["state"], gap["model"], gap["subject"]) == ("opened", "credit", "tpr")
    assert "asian" in gap["group"]
    assert gap["time"] > "2026-03-03"
    assert "fairness_gap: " in capsys.readouterr().out


def test_audit_reads_only_the_columns_that_it_is_given_and_reports_what_it_drops(tmp_path, capsys):
    rows = "y,p,prediction,g\n1,0.9,0,[red]a\n0,0.1,1,\x1b[2Jb\n1,,1,c\n"
    (tmp_path / "f.csv").write_text(rows)
    assert gapwatch("audit f.csv --label y --score p --group g --metrics out.prom") == 0
    assert written(tmp_path).confusion("all") == (1, 0, 0, 1)
    assert written(tmp_path).total("window_predictions", **EVERYONE) == 2
    out, err = capsys.readouterr()
    assert "[red]a" in out
    assert "\x1b" not in out
    assert "Set 1 of 3 rows aside" in err


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("f.csv --label y --group g", "--score or --prediction"),
        ("gone.csv --label y --score p --group g", "gone.csv"),
        ("f.csv --label y --score p --group gg", "closest is `g`"),
        ("f.csv --label y --score q --group g", "no column `q`"),
        ("f.csv --label y --score points --group g", "threshold"),
        ("f.csv --label word --score p --group g", "positive"),
        ("f.csv --label y --score p --group g --baseline h=a", "--baseline"),
        ("f.csv --label y --score p --group g --baseline g=z", "z"),
        ("f.csv --label y --score p --group g --criteria odds", "equalized_odds"),
    ],
)
def test_audit_explains_bad_input(tmp_path, capsys, options, complaint):
    (tmp_path / "f.csv").write_text("y,word,p,points,g\n1,good,0.9,700,a\n0,bad,0.1,600,b\n")
    assert gapwatch(f"audit {options}") == 2
    error = capsys.readouterr().err
    assert complaint in error
    assert "no such column" not in error


@pytest.mark.parametrize("command", ["audit", "replay"])
@pytest.mark.parametrize(("missed", "status"), [(0, 0), (0.5, 3)])
def test_the_gate_fails_on_a_finding_once_everything_is_written(tmp_path, capsys, command, missed, status):
    rows = [
        {"id": n, "g": group, "label": label, "score": label * (group == "a" or n % 100 >= 100 * missed)}
        for n, (group, label) in enumerate([("a", 0), ("a", 1), ("b", 0), ("b", 1)] * 500)
    ]
    pl.DataFrame(rows).write_csv("f.csv")
    (tmp_path / "c.yaml").write_text("models: {m: {groups: [g]}}")
    line = {
        "audit": "audit f.csv --label label --score score --group g",
        "replay": "replay --config c.yaml --predictions f.csv",
    }[command]
    assert gapwatch(f"{line} --fail-on-finding --report r.html") == status
    assert ("Fairness gap in g=b" in (tmp_path / "r.html").read_text()) == bool(status)
    assert ("No findings" in capsys.readouterr().out) == (not status)
    assert gapwatch(line) == 0


def test_an_output_never_replaces_the_input(tmp_path, capsys):
    (tmp_path / "f.csv").write_text(rows := "y,p,g\n1,0.9,a\n")
    assert gapwatch("audit f.csv --label y --score p --group g --report ./f.csv") == 2
    assert (tmp_path / "f.csv").read_text() == rows
