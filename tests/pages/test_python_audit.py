import re
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate

from monitor import UserError, audit
from tests.daemon.process import Metrics
from tests.pages.site import HOSTILE, visit
from tests.services.process import ROOT

COMPAS = {"label": "two_year_recid", "score": "decile_score", "threshold": 5, "groups": ["race", "sex"]}
SMALL = {"y": [1, 0, 1], "p": [0.7, 0.2, 0.1], "g": ["a", "a", "b"]}
READERS = {
    "pandas": pd.read_csv,
    "pandas, nullable": lambda path: pd.read_csv(path).convert_dtypes().astype({"race": "category"}),
    "pandas, Arrow": lambda path: pd.read_csv(path, dtype_backend="pyarrow"),
    "polars": pl.read_csv,
    "lazy": pl.scan_csv,
    "Arrow": lambda path: pa.Table.from_pandas(pd.read_csv(path)),
    "path": str,
}


@pytest.mark.parametrize("kind", READERS)
def test_every_kind_of_table_gives_propublicas_counts(data_dir, kind):
    result = audit(READERS[kind](data_dir / "compas.csv"), **COMPAS, baseline={"race": "Caucasian"})
    counts = result.counts.filter(group="African-American").select("tn", "fp", "fn", "tp")
    assert counts.rows() == [(990, 805, 532, 1369)]
    assert not result.passed
    assert all("African-American" in each.group for each in result.findings)
    assert result.warnings == []


def test_rates_agree_with_fairlearn_and_the_report_shows_them(data_dir, tmp_path, page):
    table = pd.read_csv(data_dir / "compas.csv")
    result = audit(table, **COMPAS, features=["age", "sex"])
    expected = MetricFrame(
        metrics=false_positive_rate,
        y_true=table.two_year_recid,
        y_pred=table.decile_score >= 5,
        sensitive_features=table.race,
    )
    ours = result.rates.filter(attribute="race", rate="fpr").select("group", "value")
    assert dict(ours.rows()) == pytest.approx(expected.by_group.to_dict())
    assert Metrics(result.metrics()).confusion("all") == (2681, 1282, 1216, 2035)
    result.write_report(tmp_path / "r.html")
    text = visit(page, (tmp_path / "r.html").as_uri())
    assert "44.8%" in text
    assert "attribute sex is also an input of the model" in text
    assert "race is also an input" not in text


def test_pandas_columns_that_arrow_would_refuse():
    table = pd.DataFrame(
        {
            "y": pd.Series([True, 1, "1", None], dtype=object),
            "p": pd.Series([0.7, 0.7, 0.1, 0.7], dtype="Float32"),
            "g": pd.Series([HOSTILE[3], HOSTILE[3], 7, pd.NA], dtype=object),
            "band": pd.cut([1, 1, 5, 5], [0, 2, 9]),
            "unused": [object()] * 4,
        }
    )
    result = audit(table, label="y", score="p", threshold=0.7, groups=["g", "band"])
    found = result.counts.filter(~pl.col("attribute").str.contains(",")).select("group", "rows", "tp", "fn")
    assert set(found.rows()) == {
        ("all", 4, 2, 1),
        ("lone \ufffd surrogate", 2, 2, 0),
        ("7", 1, 0, 1),
        ("unknown", 1, 0, 0),
        ("(0, 2]", 2, 2, 0),
        ("(2, 9]", 2, 0, 1),
    }


def test_rows_that_are_set_aside_are_told_of():
    result = audit(pl.DataFrame(SMALL | {"p": [0.7, None, 0.1]}), label="y", score="p", groups="g")
    assert "Set 1 of 3 rows aside" in result.warnings[0]
    assert "Set 1 of 3 rows aside" in repr(result)
    assert (
        "no groups to compare"
        in audit(pl.DataFrame(SMALL).head(2), label="y", score="p", groups="g").warnings[0]
    )


@pytest.mark.parametrize(
    ("table", "options", "complaint"),
    [
        ([1, 2], {}, "not a list"),
        (pd.DataFrame(SMALL), {"groups": "gg"}, "no column `gg`; did you mean `g`"),
        (pd.DataFrame([[1, 0.5, "a", "b"]], columns=list("ypgg")), {}, "several columns named `g`"),
        (pl.DataFrame(SMALL).clear(), {}, "no usable rows"),
        (pl.DataFrame(SMALL | {"y": [None] * 3}), {}, "no row has a `y`"),
        (pl.DataFrame(SMALL | {"p": [600, 700, 800]}), {}, "threshold"),
        (pl.DataFrame(SMALL | {"y": ["good", "bad", "good"]}), {}, "positive="),
        (pl.DataFrame(SMALL), {"baseline": {"g": "z"}}, "no row's `g` is `z`"),
        (pl.DataFrame(SMALL), {"score": None, "prediction": "y", "criteria": "calibration"}, "score="),
        (pl.DataFrame(SMALL), {"tolerance": 5}, "tolerance"),
    ],
)
def test_mistakes_are_explained(table, options, complaint):
    with pytest.raises(UserError, match=complaint):
        audit(table, **{"label": "y", "score": "p", "groups": "g"} | options)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, monitor; print({'numpy', 'polars', 'pydantic', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_example_in_the_docs_runs(data_dir, tmp_path, monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.DOTALL)
    (tmp_path / "compas.csv").symlink_to(data_dir / "compas.csv")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match="African-American"):
        exec(example, {})
    assert (tmp_path / "audit.html").exists()
