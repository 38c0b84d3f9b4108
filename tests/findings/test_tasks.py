"""Multiclass and regression models."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, multilabel_confusion_matrix, root_mean_squared_error

from monitor.errors import UserError
from tests.engine.driving import T0, Driver, config
from tests.findings.journal import changes, notifications, open_now, opened
from tests.findings.streams import DAYS, SMALL, changed, luck, predictions

CLASSES = ["cat", "dog", "bird"]
COMMON = {"groups": ["race"], "windows": ["7d"], "reference": {"first": 5000, "span": "1d"}}


def fed(settings, table):
    return Driver(settings).feed(table.select("race", "prediction", "label", id="row", timestamp="time"))


def animals(days=3):
    table = predictions(days, 10_000)
    random = np.random.default_rng(0)
    label, guess = random.choice(CLASSES, (2, table.height), p=[0.5, 0.3, 0.2])
    return table.with_columns(
        label=label, prediction=np.where(random.random(table.height) < 0.7, label, guess)
    )


def prices(days=3):
    table = predictions(days, 10_000)
    random = np.random.default_rng(0)
    output = random.lognormal(12, 0.5, table.height).round()
    return table.with_columns(
        prediction=output, label=(output * random.lognormal(0, 0.3, table.height)).round()
    )


MULTICLASS = config(task="multiclass", classes=CLASSES, **COMMON)
REGRESSION = config(task="regression", **COMMON)


def test_each_class_is_judged_against_the_rest():
    driver = fed(MULTICLASS, table := animals())
    assert opened(driver.model) == []
    metrics, rows = driver.metrics(), table.filter(SMALL)
    for name, counts in zip(
        CLASSES, multilabel_confusion_matrix(rows["label"], rows["prediction"], labels=CLASSES), strict=True
    ):
        tn, fp, fn, tp = counts.ravel()
        found = [
            metrics("confusion", group="asian", outcome=f"{it}:{name}") for it in ("tn", "fp", "fn", "tp")
        ]
        assert found == [tn, fp, fn, tp]
        expected = {
            "tpr": tp / (tp + fn),
            "fpr": fp / (fp + tn),
            "ppv": tp / (tp + fp),
            "selection": (tp + fp) / rows.height,
        }
        assert {it: metrics("rate", group="asian", rate=f"{it}:{name}") for it in expected} == pytest.approx(
            expected
        )
    assert metrics("rate", group="asian", rate="accuracy") == pytest.approx(
        (rows["label"] == rows["prediction"]).mean()
    )


def test_a_class_that_fails_in_a_small_group_is_named():
    broken = SMALL & (DAYS > 1.2) & (pl.col("label") == "bird") & (luck() < 0.5)
    model = fed(MULTICLASS, changed(animals(), broken, prediction=pl.lit("cat"))).model
    assert ("fairness_gap", "asian", "tpr:bird") in open_now(model)
    assert "true positive rate for bird of race=asian" in notifications(model)[0]["message"]


def test_a_change_in_the_class_mix_is_drift():
    driver = fed(MULTICLASS, changed(animals(), (DAYS > 1.2) & (luck() < 0.4), prediction=pl.lit("bird")))
    assert ("prediction_drift", "all", "prediction:bird") in open_now(driver.model)
    assert driver.metrics()("drift", column="prediction", statistic="psi") > 0.1


def test_an_unlisted_class_is_rejected_and_classes_can_only_be_added():
    events = [{"id": it, "timestamp": T0, "race": "x", "prediction": it} for it in ("Cat", "fish", "bird")]
    driver = Driver(MULTICLASS).feed(events)
    assert driver.metrics()("rejected_events_total", stream="predictions", reason="unknown_class") == 1
    driver.restart(config(task="multiclass", classes=[*CLASSES, "fish"], **COMMON))
    driver.feed(labels=[{"id": "bird", "timestamp": T0, "label": "fish"}])
    assert (
        driver.metrics()("confusion", outcome="fn:fish")
        == driver.metrics()("confusion", outcome="fp:bird")
        == 1
    )
    for other in (config(task="multiclass", classes=["fish", *CLASSES], **COMMON), REGRESSION):
        with pytest.raises(UserError, match="new name"):
            driver.restart(other)


def test_a_regressions_errors_equal_scikit_learns():
    driver = fed(REGRESSION, table := prices())
    assert opened(driver.model) == []
    metrics, ours, theirs = driver.metrics(), table.filter(SMALL), table.filter(pl.col("race") == "white")
    errors = [(each["prediction"] - each["label"]).to_numpy() for each in (ours, theirs)]
    expected = {
        "mean_output": ours["prediction"].mean(),
        "mean_error": errors[0].mean(),
        "mae": mean_absolute_error(ours["label"], ours["prediction"]),
        "rmse": root_mean_squared_error(ours["label"], ours["prediction"]),
    }
    assert {it: metrics("rate", group="asian", rate=it) for it in expected} == pytest.approx(expected)
    for name, test in (
        ("rate", stats.ttest_1samp(errors[0], 0)),
        ("gap", stats.ttest_ind(*errors, equal_var=False)),
    ):
        found = [metrics(f"{name}_{end}", group="asian", rate="mean_error") for end in ("lower", "upper")]
        assert found == pytest.approx(test.confidence_interval(), rel=1e-3)


def test_a_corrected_label_takes_even_a_huge_error_back_exactly():
    driver = Driver(REGRESSION).feed([{"id": 1, "timestamp": T0, "race": "x", "prediction": 0.25}])
    for step, label in enumerate((1e15, -1)):
        driver.feed(labels=[{"id": 1, "timestamp": T0 + step, "label": label}])
    assert [driver.metrics()("rate", rate=rate) for rate in ("mean_error", "rmse")] == [1.25, 1.25]


def test_a_regression_that_overprices_a_small_group_is_named():
    model = fed(
        REGRESSION, changed(prices(), SMALL & (DAYS > 1.2), prediction=pl.col("prediction") * 1.3)
    ).model
    assert ("fairness_gap", "asian", "mean_error") in open_now(model)
    assert {each["group"] for each in changes(model)} == {"asian"}


def test_without_labels_its_mean_output_is_judged():
    table = changed(prices(1), SMALL, prediction=pl.col("prediction") * 1.3).with_columns(label=None)
    model = fed(
        config(task="regression", fairness={"criteria": ["demographic_parity"]}, **COMMON), table
    ).model
    assert open_now(model) == {("fairness_gap", "asian", "mean_output")}


def test_larger_errors_for_everyone_are_a_performance_drop():
    table = changed(prices(), (DAYS > 1.2) & (luck() < 0.3), label=pl.col("label").shuffle(0))
    assert opened(fed(REGRESSION, table).model) == [("performance_drop", "all", "mae")]
