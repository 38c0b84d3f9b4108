"""Inputs on which other monitors give a wrong number."""

import numpy as np
import polars as pl
import pytest

from monitor.engine import model as model_module
from monitor.engine.engine import Engine
from monitor.state.store import MemoryStore
from monitor.times import HOUR
from tests.engine.driving import T0, Driver, Metrics, config


def table(**columns):
    size = len(next(iter(columns.values())))
    defaults = {"id": range(size), "timestamp": T0 + np.arange(size), "sex": ["f"] * size}
    defaults |= {} if "prediction" in columns else {"score": [0.9] * size}
    return pl.DataFrame(defaults | columns, strict=False)


def against(tmp_path, reference, current, kind="numeric", **settings):
    table(x=reference).drop("timestamp").write_parquet(tmp_path / "reference.parquet")
    model = config(
        features={"x": {"type": kind}},
        reference={"path": tmp_path / "reference.parquet"},
        windows=["1d"],
        **settings,
    )
    return Driver(model).feed(table(x=current, label=[1] * len(current))).metrics()


def psi(metrics):
    return metrics("drift", column="x", statistic="psi")


def test_one_outlier_does_not_hide_drift(tmp_path):
    reference = np.arange(1000) / 1000
    assert psi(against(tmp_path, reference, [*(reference[1:] + 0.5), 1e6])) > 3


def test_nulls_have_their_own_share(tmp_path):
    values = [float(number % 50) for number in range(600)]
    assert against(tmp_path, values, values + [None] * 400)("missing_ratio", column="x") == 0.4


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
@pytest.mark.parametrize("side", ["reference", "current"])
def test_an_all_null_feature_harms_nothing_else(tmp_path, kind, side):
    sides = {"reference": [1.0, 2.0] * 50, "current": [1.0, 2.0] * 50} | {side: [None] * 100}
    metrics = against(tmp_path, kind=kind, **sides)
    assert metrics.confusion() == [0, 0, 0, 100]
    assert metrics("drift", column="score", statistic="psi") == 0
    assert 1 < psi(metrics) < np.inf


def test_a_constant_drifts_only_to_another_constant(tmp_path):
    assert psi(against(tmp_path, [5.0] * 100, [5.0] * 50)) == 0
    assert psi(against(tmp_path, [5.0] * 100, [6.0] * 50)) > 5
    assert psi(against(tmp_path, [5.0] * 100, [4.0] * 50)) > 5


def test_categories_that_come_and_go(tmp_path):
    metrics = against(
        tmp_path, ["a", "b", "gone"] * 100, ["a"] * 45 + ["B"] * 45 + ["new"] * 10, "categorical"
    )
    assert metrics("unseen_ratio", column="x") == 0.1
    assert all(0 < metrics("drift", column="x", statistic=name) < np.inf for name in ("psi", "kl", "js"))


def test_the_textbook_values(tmp_path):
    metrics = against(tmp_path, ["a", "b"] * 50, ["a"] * 70 + ["b"] * 30, "categorical")
    assert psi(metrics) == pytest.approx(0.169460, abs=1e-6)
    assert metrics("drift", column="x", statistic="js") == pytest.approx(0.030305, abs=1e-6)


def test_surplus_categories_and_groups_go_to_one_visible_bucket(tmp_path):
    words = [f"w{number}" for number in range(30)]
    metrics = against(tmp_path, words, words, "categorical", limits={"categories": 10})
    assert metrics("distribution_ratio", column="x", bin="(other)") == pytest.approx(2 / 3)
    model = config(groups={"sex": {}, "race": {}}, limits={"groups": 10, "intersections": 5}, windows=["1d"])
    metrics = Driver(model).feed(table(race=words)).metrics()
    assert metrics("window_predictions", attribute="race", group="(other)") == 20
    assert metrics("window_predictions", attribute="sex,race", group="(other),(other)") == 25


def test_one_class_has_many_spellings_and_a_third_is_rejected():
    driver = Driver()
    for number, spelling in enumerate([1, 1.0, "1", True, "TRUE", "maybe", None]):
        driver.feed([{"id": number, "timestamp": T0, "sex": "f", "prediction": spelling, "label": "0"}])
    metrics = driver.metrics()
    assert metrics.confusion() == [0, 5, 0, 0]
    assert metrics("rejected_events_total", stream="predictions", reason="unknown_class") == 1
    assert metrics("rejected_events_total", stream="predictions", reason="no_prediction") == 1


def test_the_other_of_two_named_classes_is_the_commonest():
    model = config(
        positive={"prediction": "approve", "label": "repaid"},
        values={"prediction": {"ok": "approve"}},
        windows=["1d"],
    )
    decisions = ["maybe", "Approve", "OK", "refer", "deny", "deny"]
    metrics = Driver(model).feed(table(prediction=decisions, label=["default"] * 6)).metrics()
    assert metrics.confusion() == [2, 2, 0, 0]
    assert metrics("rejected_events_total", stream="predictions", reason="unknown_class") == 2


def test_an_undefined_rate_is_left_out_and_its_counts_are_not():
    metrics = Driver().feed(table(prediction=[1, 0, 0, 0], label=[1, 0, 0, 0], sex=list("AABB"))).metrics()
    assert metrics("rate", rate="tpr", group="B") is None
    assert metrics("gap", rate="tpr", group="B") is None
    assert metrics("parity_difference", criterion="equal_opportunity") is None
    assert metrics.confusion(group="B") == [2, 0, 0, 0]
    assert metrics("rate_lower", rate="tpr", group="A") == pytest.approx(0.2065, abs=1e-4)
    assert metrics("rate_upper", rate="tpr", group="A") == 1


def test_with_nothing_selected_the_difference_is_zero_and_the_ratio_undefined():
    metrics = Driver().feed(table(prediction=[0, 0], sex=["A", "B"])).metrics()
    assert metrics("parity_difference", criterion="demographic_parity") == 0
    assert metrics("parity_ratio", criterion="demographic_parity") is None


def test_what_needs_no_reference_is_served_while_it_is_learnt():
    model = config(features={"x": {"type": "numeric"}}, reference={"first": 10, "span": "1h"}, windows=["1d"])
    rows = table(x=[None, 1.0] * 10, label=[1] * 20)
    driver = Driver(model).feed(rows[:8])
    metrics = driver.metrics()
    assert (metrics("reference_ready"), metrics("reference_rows"), psi(metrics)) == (0, 8, None)
    assert (metrics("rate", rate="tpr"), metrics("missing_ratio", column="x")) == (1, 0.5)
    driver.restart()
    metrics = driver.feed(rows[8:]).metrics()
    assert (metrics("reference_ready"), metrics("reference_rows"), psi(metrics)) == (0, 20, 0)
    assert not list(driver.model.reference.held.scan()), "raw values are kept only until there are bins"
    metrics = driver.feed(table(x=[9.0], id=["later"], timestamp=[T0 + 2 * HOUR])).metrics()
    assert (metrics("reference_ready"), metrics("reference_rows")) == (1, 20)


def test_a_group_of_very_few_is_withheld():
    rows = table(sex=["f"] * 10 + ["m"] * 10 + ["x"] * 4, label=[1] * 13 + [None] * 7 + [0] * 4)
    metrics = Driver(min_count=5).feed(rows).metrics()
    assert {
        name for name, labels, _ in metrics.series if labels.get("group") == "x" and "window" in labels
    } == {"gapwatch_withheld"}
    assert (metrics("window_predictions", group="m"), metrics.confusion(group="m")) == (10, [None] * 4)
    assert metrics("parity_difference", criterion="equal_opportunity") is None
    assert metrics.confusion() == [0, 4, 0, 13]


def test_one_models_failure_shows_and_leaves_the_others(monkeypatch):
    real = model_module.statistics
    monkeypatch.setattr(
        model_module, "statistics", lambda window: real(window) if window.labels["model"] == "good" else 1 / 0
    )
    metrics = Metrics(Engine({"good": config(), "bad": config()}, MemoryStore()).evaluate())
    assert [metrics("evaluation_success", model=name) for name in ("good", "bad")] == [1, 0]
    assert {labels["model"] for labels, _ in metrics.select("window_predictions")} == {"good"}
