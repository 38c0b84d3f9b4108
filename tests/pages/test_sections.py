"""Each kind of model, and each way that labels come, on the status page and in a report."""

import numpy as np
import polars as pl
import pytest

from monitor import audit
from monitor.config.model import ModelConfig
from monitor.pages import report
from monitor.simulate.workload import as_events
from monitor.times import DAY, HOUR
from tests.engine.driving import events
from tests.pages.site import block, day, overflows, row, rows, section, simulated, visit

SMALL = pl.col("race") == "asian"
LATE = pl.col("time") >= day(1)


@pytest.fixture
def shown(page, tmp_path):
    """The text of the status page and of the report, which must fit a phone."""

    def shown(running):
        path = tmp_path / "report.html"
        path.write_bytes(
            report.of_replay(running.engine.models["credit"], 5, "a test", [], timed=True).html()
        )
        texts = []
        for address in (running.serve() + "/", path.as_uri()):
            page.set_viewport_size({"width": 1280, "height": 800})
            texts.append(visit(page, address))
            page.set_viewport_size({"width": 360, "height": 800})
            assert overflows(page) == []
        return texts

    return shown


def fed(monitor, table, **settings):
    config = ModelConfig(groups=["race"], reference={"first": 5000, "span": "1d"}, **settings)
    table = table.rename({"row": "id", "time": "timestamp"})
    return monitor(credit=config).feed(events(config, "predictions", table))


def test_causes_stand_under_the_finding_and_calibration_has_its_curves(failing, page):
    visit(page, failing.serve() + "/")
    assert "income has drifted for race=asian" in page.locator(".finding .causes li").first.inner_text()
    status = failing.status()
    curve = block(status, "calibration", "race=white")
    assert [point["value"] for point in curve["y"]] == pytest.approx(curve["x"], abs=0.03)
    errors = block(status, "calibration", "Calibration by group")
    assert row(errors, "asian")["ece"] > 2 * row(errors, "white")["ece"]


def test_cohorts_say_when_it_began_and_how_complete_they_are(monitor, shown):
    table = rows(0, 5, "tpr-drop", since=2, per_day=6000)
    labels = table.select("row", "label", time=pl.col("time") + DAY).filter(pl.col("time") < day(5))
    running = monitor()
    running.now = day(5)
    running.engine.models["credit"].feed(
        [as_events(table.drop("label")), as_events(labels, "labels")], day(5)
    )
    status = running.status("/models/credit/7d/")
    cohorts = block(status, "cohorts", "Cohorts of everyone")["rows"]
    assert [(each["predictions"], each["complete"]) for each in cohorts] == [(3000, 0)] * 2 + [(3000, 1)] * 8
    first = table.filter(pl.col("time") < day(0.5), label=1)
    assert cohorts[-1]["tpr"]["value"] == pytest.approx((first["score"] >= 0.5).mean())
    gaps = [each["value"] for each in block(status, "cohorts", "race=asian")["y"]]
    assert np.mean(gaps[4:8]) < -0.12 < np.mean(gaps[:4])
    labels = row(block(status, "labels", "Coverage and delay"), "all")
    assert labels["coverage"] == 0.8
    assert 43_200 < labels["median"] <= 86_400
    assert all("Cohorts of everyone" in text for text in shown(running))


def test_without_labels_gaps_are_estimated_until_labels_belie_them(monitor, shown):
    running = monitor().feed(rows(0, 1.1)).feed(rows(1.1, 2.2).drop("label"))
    status = running.status()
    assert "no labels came" in section(status, "gaps")["warning"]
    panel = block(status, "estimates", "Estimated true positive rate")
    assert (panel["folded"], panel["doubted"]) == (False, False)
    assert row(panel, "asian")["rate"] == pytest.approx(11 / 16, abs=0.06)
    running.feed(rows(2.2, 3).with_columns(label=pl.when(SMALL).then(1 - pl.col("label")).otherwise("label")))
    for text in shown(running):
        assert "They assume that a score still means" in text
        assert (
            "not to be trusted: labels show that the scores have changed their meaning for race=asian" in text
        )


def test_one_sided_labels_show_no_error_rates(monitor, shown):
    running = monitor().feed(rows(0, 1.1).with_columns(label=pl.when(pl.col("score") >= 0.5).then("label")))
    assert {"tpr", "fpr"}.isdisjoint(row(block(running.status(), "rates", "By group"), "all"))
    for text in shown(running):
        assert "cannot be known, and are left out: TPR, FPR, NPV, Accuracy, Prevalence" in text


def test_review_twins_and_versions(monitor, shown):
    approved = pl.col("score") >= 0.5
    table = rows(0, 0.5).with_columns(
        version=pl.format("v{}", 1 + (pl.col("time") > day(0) + HOUR) * pl.col("row") % 2),
        final=(approved & ~SMALL).cast(pl.Int8),
    )
    twins = table.head(1000).with_columns(twin="row", row=-1 - pl.col("row"), score=pl.lit(0.9), final=None)
    both = pl.concat([table, twins], how="diagonal_relaxed").sort("time")
    running = fed(monitor, both, fields={"decision": "final", "twin": "twin"})
    status = running.status()
    assert row(block(status, "review", "Overrides"), "asian")["to_negative"]["value"] == 1
    assert row(block(status, "review", "Gap in selection rate"), "asian")["reviewed"]["value"] < -0.45
    flipped = row(block(status, "twins", "By group"), "all")["flipped"]["value"]
    assert flipped == pytest.approx(table.head(1000).select((~approved).mean()).item())
    gaps = row(block(status, "versions", "Gap in true positive rate"), "asian")
    assert gaps["difference:v2"]["value"] == pytest.approx(gaps["gap:v2"]["value"] - gaps["gap:v1"]["value"])
    for text in shown(running):
        assert all(part in text for part in ("v2 less v1", "After review", "Decision flips"))


def test_a_multiclass_model(monitor, shown):
    classes = ["cat", "dog", "<b>ird"]
    label = (pl.col("row") % 3).replace_strict(dict(enumerate(classes)))
    wrong = (pl.col("score") < 0.3) | (SMALL & (label == "<b>ird"))
    table = rows(0, 0.5).with_columns(
        label=label, prediction=pl.when(wrong).then(pl.lit("cat")).otherwise(label)
    )
    running = fed(monitor, table.drop("score"), task="multiclass", classes=classes)
    status = running.status()
    assert row(block(status, "rates", "By group"), "all")["labelled"] == table.height
    assert row(block(status, "gaps", "True positive rate for <b>ird"), "asian")["finding"]
    assert all("Class dog" in text for text in shown(running))
    result = audit(
        table, label="label", prediction="prediction", groups="race", task="multiclass", classes=classes
    )
    assert "tpr:<b>ird" in {each.subject for each in result.findings}


def test_a_regression_model(monitor, shown):
    table = rows(0, 0.5).select(
        "row",
        "time",
        "race",
        label="income",
        prediction=pl.col("income") + 5000 * SMALL + pl.col("rent") - 1100,
    )
    running = fed(monitor, table, task="regression", fairness={"amount": 1000})
    gap = row(block(running.status(), "gaps", "Mean error"), "asian")
    assert (gap["gap"]["value"], gap["tolerance"]) == (pytest.approx(5000, abs=50), [-1000, 1000])
    for text in shown(running):
        assert "RMSE" in text
        assert "TPR" not in text
    assert not audit(table, label="label", prediction="prediction", groups="race", task="regression").passed


def test_joint_drift_and_proxies(monitor, shown):
    features = {name: {"type": "numeric"} for name in ("amount", "rent")} | {"sex": {"type": "categorical"}}
    config = simulated(features=features)
    table = rows(0, 1.6, "correlated-features", since=1).rename({"row": "id", "time": "timestamp"})
    running = monitor(credit=config).feed(events(config, "predictions", table))
    status = running.status()
    assert row(block(status, "joint", "Distance from the reference"), "all")["finding"]
    strongest = block(status, "proxies", "Strongest proxies for sex")["rows"][0]
    assert (strongest["column"], strongest["strength"]) == ("sex", pytest.approx(1, abs=0.01))
    assert all("attribute sex is also an input" in text for text in shown(running))
