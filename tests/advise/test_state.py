"""`gapwatch advise --config` against the same people in a file. tests/cli tries it beside a real daemon."""

import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import yaml

from monitor.cli import main
from monitor.state.rocks import RocksStore
from monitor.times import DAY
from tests.engine.driving import T0, Driver, config


@pytest.mark.parametrize(("high_score", "weight"), [("positive", None), ("negative", "w")])
def test_a_window_gives_the_advice_of_its_rows(tmp_path, monkeypatch, capsys, high_score, weight):
    monkeypatch.chdir(tmp_path)
    luck, rows = np.random.default_rng(0), 6000
    score, female = luck.integers(1, 11, rows), luck.random(rows) < 0.4
    chance = (score if high_score == "positive" else 11 - score) / (11 + 3 * female)
    table = pl.DataFrame(
        {"score": score, "label": luck.random(rows) < chance, "sex": np.where(female, "f", "m")}
        | {"id": range(rows), "w": luck.integers(1, 4, rows)}
    ).with_columns(
        timestamp=T0 + pl.col("id") + 20 * DAY * (pl.col("id") >= 2000).cast(pl.Int64),
        sex=pl.when(pl.col("id") < rows - 4).then("sex").otherwise(pl.lit("few")),
    )
    table.write_csv("all.csv")
    table[2000:].write_csv("recent.csv")
    model = {"groups": ["sex"], "threshold": 5, "high_score": high_score, "fields": {"weight": weight}}
    model["reference"] = {"path": "all.csv"}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"models": {"m": model}}))

    def advise(line):
        assert main(["advise", "--json", *line.split()]) == 0
        return json.loads(capsys.readouterr().out)

    with closing(RocksStore(tmp_path / "state")) as store:
        Driver(config(**model), store).feed(table).engine.commit(None)
        stored = advise("--config c.yaml --window 3d")
    options = f"--label label --score score --threshold 5 --group sex --high-score {high_score}"
    filed = advise(f"recent.csv {options} --min-count 20" + " --weight w" * bool(weight))

    assert "few" not in stored["roc"]
    for name in ("current", *filed["policies"]):
        ours, theirs = ((it["policies"] | {"current": it["current"]})[name] for it in (stored, filed))
        assert ours["profit_share"] == pytest.approx(theirs["profit_share"])
        for group, expected in theirs["groups"].items():
            assert ours["groups"][group]["tpr"] == pytest.approx(expected["tpr"])
            for step, same in zip(
                *(it.get("thresholds", []) for it in (ours["groups"][group], expected)), strict=True
            ):
                assert step == pytest.approx(same)
