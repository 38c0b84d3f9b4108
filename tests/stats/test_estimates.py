"""Rates estimated without labels, and calibration, against the labels that were held back."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from monitor.decode.table import decode_table
from monitor.engine.offline import audit, replay
from monitor.simulate.workload import MONDAY, Workload
from monitor.stats.estimates import Estimate, curves, estimate
from monitor.stats.intervals import newcombe, wilson
from monitor.tally.bins import fit_scores, with_edges
from monitor.tally.levels import Run
from monitor.times import DAY
from tests.engine.driving import Metrics, config
from tests.findings.journal import changes


def days(model, count, start=MONDAY):
    return [model.window("day", [Run(DAY, start + n * DAY, start + (n + 1) * DAY)]) for n in range(count)]


class Counts(dict):
    sheets, config = (), config()


@pytest.mark.parametrize(("reference_rows", "rows", "power"), [(50_000, 5000, 1), (10_000, 20_000, 1.5)])
def test_intervals_cover_what_the_labels_turn_out_to_be(reference_rows, rows, power):
    """400 references and windows of workload W, drawn as counts. With a power, the scores have fallen."""
    random, edges = np.random.default_rng(0), np.linspace(0, 1, 4001)
    score, shares = (edges[1:] + edges[:-1]) / 2, np.array([0.6, 0.2, 0.12, 0.06, 0.02])
    bins = with_edges(fit_scores(random.beta(2, 2, 10_000)), [0.5])

    def draw(size, scores):
        mass = np.diff(stats.beta.cdf(edges, 2, 2))
        cell = (scores >= 0.5) * bins.width + bins.assign(scores)
        cells = np.concatenate([np.bincount(cell, mass * p, 2 * bins.width) for p in (1 - scores, scores)])
        counts = random.multinomial(size, np.outer(shares, cells).ravel(), 400).reshape(400, len(shares), -1)
        return np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)

    found, labelled = curves(Counts(labelled_scores=draw(reference_rows, score))), draw(rows, score**power)
    expected = Estimate(np.add(*np.split(labelled, 2, axis=-1)), found.chance, found.variance)
    ours = wilson(*expected.proportions(["tpr", "fpr"], labels=True))
    _, low, high = newcombe([each[:, 2:] for each in ours], [each[:, 1:2] for each in ours])
    tn, fp, fn, tp = np.moveaxis(labelled.reshape(400, 6, 4, -1).sum(axis=-1), -1, 0)
    rates = np.stack([tp / (tp + fn), fp / (fp + tn)], axis=-1)
    for lower, truth, upper in ((ours[1], rates, ours[2]), (low, rates[:, 2:] - rates[:, 1:2], high)):
        covered = (lower <= truth) & (truth <= upper)
        assert 0.93 <= covered.mean() <= 0.97


@pytest.fixture(scope="module")
def census(data_dir):
    """The model that has seen no label of the analysis rows, 5,000 of them a day; and those rows."""
    folder = data_dir / "acs_ma"
    table = pl.read_csv(folder / "analysis.csv.gz").with_columns(day=pl.int_range(pl.len()) // 5000)
    table = table.with_columns(timestamp=MONDAY + pl.int_range(pl.len()) * (DAY // 5000)).filter(
        pl.col("day") < 41
    )
    settings = config(
        fields={"score": "predicted_probability", "label": "employed"},
        groups={"SEX": {"baseline": 1}, "RAC1P": {}},
        reference={"path": folder / "reference.csv.gz"},
    )
    model = replay("census", settings, decode_table(table, settings, "predictions"))
    return model, table.join(pl.read_csv(folder / "analysis_targets.csv.gz"), on="id")


def estimated(model, attribute, group, rate):
    windows = days(model, 41)
    position = windows[0].slices.labels.index({"attribute": attribute, "group": str(group)})
    return np.array([wilson(*estimate(each).proportions([rate]))[0][position, 0] for each in windows])


def actual(table, attribute, group, rate):
    rows = table.filter(pl.col(attribute) == group, pl.col("employed") == (rate == "tpr"))
    found = dict(rows.group_by("day").agg(pl.col("prediction").mean()).rows())
    return np.array([found.get(day, np.nan) for day in range(41)])


def test_the_gap_between_the_sexes_in_the_census_is_estimated(census):
    model, table = census
    assert Metrics(model.evaluate())("labels_matched_total") == 0
    ours = estimated(model, "SEX", 2, "tpr") - estimated(model, "SEX", 1, "tpr")
    error = np.abs(ours - (actual(table, "SEX", 2, "tpr") - actual(table, "SEX", 1, "tpr"))).mean()
    assert error <= 0.0085


@pytest.mark.parametrize("group", [2, 8])
def test_a_curve_for_each_group_leaves_little_bias(census, group):
    model, table = census
    assert (
        abs(np.nanmean(estimated(model, "RAC1P", group, "fpr") - actual(table, "RAC1P", group, "fpr"))) < 0.01
    )


def test_the_block_of_group_quarters_is_an_estimated_gap(census):
    found = [
        each
        for each in changes(census[0], "opened")
        if (each["kind"], each["attribute"], each["subject"]) == ("estimated_fairness_gap", "SEX", "tpr")
    ]
    # The block is the rows of the 27th to the 29th day.
    assert any(
        "2026-01-31" <= each["time"] < "2026-02-03" and each["evidence"]["value"] > 0.1 for each in found
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_calibration_equals_scikit_learns(weighted):
    table = (
        Workload(4)
        .reference(4000)
        .with_columns(pl.col("score") ** 3, weight=1.0 + weighted * pl.col("rent") // 500)
    )
    settings = config(fields={"weight": "weight"} if weighted else {})
    metrics = Metrics(
        audit(settings, decode_table(table, settings, "predictions", need_ids=False)).evaluate()
    )
    rows = table.filter(pl.col("sex") == "female")
    rows = rows[np.repeat(np.arange(rows.height), rows["weight"].cast(int))]
    label, score = rows["label"].to_numpy(), rows["score"].to_numpy()
    outcomes, scores = calibration_curve(label, score, n_bins=10)
    expected = {
        "brier": brier_score_loss(label, score),
        "ece": np.abs(outcomes - scores) @ np.histogram(score, np.linspace(0, 1, 11))[0] / len(score),
        "generalized_fpr": score[label == 0].mean(),
        "generalized_fnr": 1 - score[label == 1].mean(),
    }
    assert {it: metrics("calibration", group="female", statistic=it) for it in expected} == pytest.approx(
        expected, abs=1e-6
    )
    for name, curve in (("score", scores), ("outcome", outcomes)):
        found = metrics.select("reliability_ratio", group="female", statistic=name)
        assert [value for _, value in found] == pytest.approx(curve, abs=1e-6)


def test_scores_that_are_no_probabilities_have_no_calibration():
    table, settings = (
        Workload(4).reference(500).with_columns((pl.col("score") * 10).ceil()),
        config(threshold=5),
    )
    metrics = Metrics(
        audit(settings, decode_table(table, settings, "predictions", need_ids=False)).evaluate()
    )
    assert metrics("rate", rate="tpr")
    assert metrics.select("calibration") == metrics.select("reliability_ratio") == []
