"""`gapwatch advise` on files, against the paper, Fairlearn and linear programs."""

import csv
import json
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest

from monitor.cli import main
from tests.services.process import ROOT

COMPAS = "--label two_year_recid --score decile_score --group race"
PLAIN = "s.csv --label y --score p --group g"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def advise(capsys):
    def run(line):
        assert main(["advise", "--json", *shlex.split(line)]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def sample(rows=4000, groups=("a", "b"), seed=0):
    """Writes s.csv: calibrated scores, sharper for the second group."""
    luck = np.random.default_rng(seed)
    second = luck.random(rows) < 0.4
    score = np.where(second, luck.beta(0.6, 0.7, rows), luck.beta(3, 3, rows)).round(3)
    table = pl.DataFrame({"p": score, "y": luck.random(rows) < score, "g": np.take(groups, second * 1)})
    table.write_csv("s.csv")
    return table


def chances(rule, scores, sign=1):
    """What a user would make of a group's rule."""
    reached = [sign * scores >= sign * step["threshold"] for step in rule["thresholds"]]
    return np.select([*reached, True], [*(step["chance"] for step in rule["thresholds"]), rule["otherwise"]])


def test_fico_gives_the_papers_profit_shares(data_dir, advise):
    folder = data_dir / "fico"
    sizes = pd.read_csv(folder / "totals.csv", index_col=0).iloc[0]
    below, defaults = (
        pd.read_csv(folder / f"transrisk_{name}_by_race_ssa.csv", index_col=0) / 100
        for name in ("cdf", "performance")
    )
    people = (below.diff().fillna(below) * sizes).rename_axis(columns="race")
    parts = {1: people * (1 - defaults), 0: people * defaults}
    stacked = {repaid: part.rename_axis(columns="race").stack() for repaid, part in parts.items()}
    pd.concat(stacked, names=["repaid"]).rename("people").to_csv("fico.csv")

    advice = advise("fico.csv --label repaid --score Score --group race --weight people --break-even 0.82")
    paper = {"max_profit": 1, "group_blind": 0.993, "equal_opportunity": 0.928}
    paper |= {"equalized_odds": 0.802, "demographic_parity": 0.698}
    assert {name: it["profit_share"] for name, it in advice["policies"].items()} == pytest.approx(
        paper, abs=0.01
    )


@pytest.mark.parametrize(
    ("policy", "constraint", "favourable"),
    [
        ("demographic_parity", "demographic_parity", "positive"),
        ("equal_opportunity", "true_positive_rate_parity", "positive"),
        ("equal_opportunity", "false_positive_rate_parity", "negative"),
        ("equalized_odds", "equalized_odds", "negative"),
    ],
)
def test_compas_agrees_with_fairlearn(data_dir, advise, policy, constraint, favourable):
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.base import BaseEstimator

    class Deciles(BaseEstimator):
        def fit(self, scores, labels):
            self.fitted_ = True
            return self

        def predict(self, scores):
            return np.asarray(scores, float)[:, 0]

    table = pd.read_csv(data_dir / "compas.csv")
    scores, labels = table[["decile_score"]], table.two_year_recid
    theirs = ThresholdOptimizer(
        estimator=Deciles(), constraints=constraint, predict_method="predict", grid_size=10_000
    ).fit(scores, labels, sensitive_features=table.race)
    table["chance"] = theirs._pmf_predict(scores, sensitive_features=table.race)[:, 1]

    ours = advise(f"{data_dir}/compas.csv {COMPAS} --favourable {favourable}")["policies"][policy]["groups"]
    assert len(ours) == 6
    for race, rows in table.groupby("race"):
        fpr, tpr = rows.groupby("two_year_recid").chance.mean()
        found = [ours[race][rate] for rate in ("selection", "tpr", "fpr")]
        assert found == pytest.approx([rows.chance.mean(), tpr, fpr], abs=0.001)


@pytest.mark.parametrize("sign", [1, -1])
def test_following_a_rule_gives_its_rates_and_profit(advise, sign):
    luck = np.random.default_rng(1)
    table = sample(9000).with_columns(p=sign * (pl.col("p") + luck.random(9000) / 1000))
    table.write_csv("s.csv")
    advice = advise(f"{PLAIN} --break-even 0.3 --high-score {'positive' if sign > 0 else 'negative'}")
    profits = {}
    for name, policy in advice["policies"].items():
        profits[name] = 0
        for group, rule in policy["groups"].items():
            scores, labels, _ = (it.to_numpy() for it in table.filter(g=group))
            chance = chances(rule, scores, sign)
            assert [chance[labels].mean(), chance[~labels].mean()] == pytest.approx(
                [rule["tpr"], rule["fpr"]]
            )
            profits[name] += chance @ (labels - 0.3)
    for name, policy in advice["policies"].items():
        assert policy["profit_share"] == pytest.approx(profits[name] / profits["max_profit"])


def test_decisions_alone_are_equalised_at_random(advise):
    sample().select("y", "g", d=pl.col("p") > 0.5).write_csv("s.csv")
    advice = advise("s.csv --label y --prediction d --group g")
    a, b = advice["policies"]["equalized_odds"]["groups"].values()
    today = advice["current"]["groups"]
    assert today["b"]["tpr"] > today["a"]["tpr"] + 0.05
    for rate in ("tpr", "fpr"):
        assert [a[rate], b[rate]] == pytest.approx([today["a"][rate]] * 2)


def test_withholding_equalises_the_cost_of_calibrated_scores(advise):
    from sklearn.isotonic import IsotonicRegression

    table = sample()
    result = advise(PLAIN)["calibration_preserving"]
    assert result["groups"]["a"]["withheld"] == 0 < result["groups"]["b"]["withheld"]
    assert 0 < result["profit_share"] < 1
    for group, rule in result["groups"].items():
        scores, labels, _ = (it.to_numpy() for it in table.filter(g=group))
        calibrated = IsotonicRegression().fit_transform(scores, labels * 1.0)
        mixed = (1 - rule["withheld"]) * calibrated + rule["withheld"] * labels.mean()
        assert (1 - mixed[labels]).mean() == pytest.approx(result["cost_after"])


def test_withholding_says_why_it_cannot_work(data_dir, advise):
    result = advise(f"{data_dir}/compas.csv {COMPAS} --favourable negative")["calibration_preserving"]
    assert not result["feasible"]
    assert "African-American has a generalised FPR" in result["reason"]


@pytest.mark.parametrize("out", ["w.csv", "w.jsonl.gz", "w.parquet"])
def test_weights_make_the_label_independent_of_the_group(advise, out):
    table = sample().with_row_index()
    # Rows that are set aside must not shift the others' weights.
    table = table.with_columns(
        y=pl.when(pl.col("index") % 50 > 0).then("y"), p=pl.when(pl.col("index") % 70 > 0).then("p")
    )
    table.write_csv("s.csv")
    advise(f"{PLAIN} --reweigh {out}")
    written = {"w.csv": pl.read_csv, "w.jsonl.gz": pl.read_ndjson, "w.parquet": pl.read_parquet}[out](out)
    assert written.columns == [*table.columns, "sample_weight"]
    table = table.with_columns(w=written["sample_weight"])
    assert table["w"].is_null().equals(table["y"].is_null(), check_names=False)
    table = table.drop_nulls("y")
    rates = table.group_by("g").agg((pl.col("w") * pl.col("y")).sum() / pl.col("w").sum())["w"]
    assert rates.to_list() == pytest.approx([table["y"].mean()] * 2)
    assert table["w"].sum() == pytest.approx(table.height)


def test_a_weighted_csv_is_safe_in_a_spreadsheet_and_else_unchanged(advise, tmp_path):
    notes = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "-5", "+1.5e3", "-", "007", "a=b", "NA"]
    sample(100).cast({"y": int}).with_columns(pl.Series("=note", notes * 10)).write_csv("s.csv")
    advise("s.csv --label y --group g --reweigh w.csv")
    header, *rows = csv.reader((tmp_path / "w.csv").read_text().splitlines())
    assert header[3] == "'=note"
    assert [row[3].replace(" ", "") for row in rows[:10]] == [
        *("'=1+1", "'@SUM(A1)", "'-2+3", "'+cmd"),
        *notes[4:],
    ]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("s.csv --label y --group g", "--score"),
        ("s.csv --label y --score q --group g", "no column `q`"),
        (f"{PLAIN} --weight q", "no column `q`"),
        (f"{PLAIN} --weight g", "must be a number"),
        (f"{PLAIN} --positive repaid", "--positive"),
        (f"{PLAIN} --min-count 2000", "fewer than two groups"),
        (f"{PLAIN} --reweigh ./s.csv", "overwrite"),
        (f"{PLAIN} --window 1d", "--config"),
    ],
)
def test_what_cannot_be_answered_is_refused(line, complaint, capsys):
    sample()
    assert main(["advise", *line.split()]) == 2
    assert complaint in capsys.readouterr().err


def test_a_file_with_only_a_header_is_refused(capsys):
    sample(0)
    assert main(["advise", *PLAIN.split()]) == 2
    assert "no usable rows" in capsys.readouterr().err


def test_labels_for_the_accepted_only_are_pointed_out(advise):
    sample().filter(pl.col("p") >= 0.5).write_csv("s.csv")
    assert "among those cases only" in " ".join(advise(PLAIN)["notes"])


def test_the_table_and_the_plot_show_the_figures(advise, page, tmp_path, capsys):
    hostile = "<img src=x onerror=alert(1)>"
    sample(groups=("a", hostile))
    policies = advise(PLAIN)["policies"]
    assert main(["advise", *PLAIN.split(), "--plot", "a.html"]) == 0
    printed = capsys.readouterr().out
    page.goto((tmp_path / "a.html").as_uri())
    for name, policy in policies.items():
        assert re.search(rf"{name} +{policy['profit_share']:.1%}", printed)
        card = page.locator("figure.curve", has_text=name)
        assert f"{policy['profit_share']:.1%} of the profit" in card.inner_text()
        assert card.locator("circle").count() == 2
    assert hostile in page.locator(".legend").inner_text()
    assert page.locator("img").count() == 0


@pytest.mark.filterwarnings("ignore:Setting a")
def test_the_fairlearn_example_narrows_the_gap(data_dir, capsys):
    import runpy

    example = ROOT / "examples/retrain_with_fairlearn.py"
    table = pd.read_csv(data_dir / "adult.csv.gz").sample(6000, random_state=0)
    train, test = table[:4000], table[4000:]
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    line = "advise train.csv --label income --positive >50K --group sex --reweigh weighted.csv"
    assert main(line.split()) == 0
    runpy.run_path(example)["main"]("weighted.csv", "test.csv", "income", ">50K", "sex")
    gaps = {
        name: float(gap) for name, gap in re.findall(r"(\w+) +accuracy .* gap (\S+)", capsys.readouterr().out)
    }
    assert gaps["plain"] > 0.1
    assert max(gaps["reweighed"], gaps["constrained"]) < 0.7 * gaps["plain"]
    assert gaps["constrained"] < 0.05
