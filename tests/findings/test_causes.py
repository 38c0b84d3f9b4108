"""Joint drift, likely causes, proxies, human review and counterfactual twins."""

import numpy as np
import polars as pl
import pytest

from monitor.decode.table import decode_table
from monitor.engine.offline import replay
from monitor.simulate.population import NUMERIC
from monitor.simulate.workload import MONDAY, Episode, as_events
from monitor.times import DAY
from tests.engine.driving import T0, Driver, Metrics, config
from tests.findings.journal import changes, notifications, open_now, opened
from tests.findings.streams import APPROVED, DAYS, SMALL, changed, luck, predictions, relabelled, run

TPR_DROP = (Episode("tpr-drop", MONDAY + DAY // 4),)


def causes(model):
    gaps = [
        each
        for each in changes(model, "opened")
        if each["kind"] == "fairness_gap" and each["group"] == "asian"
    ]
    return [(each["cause"], each["subject"]) for each in gaps[0]["evidence"]["causes"]]


@pytest.mark.parametrize(
    "reference", [{}, {"reference": {"first": 10_000, "span": "1d"}}], ids=["file", "learnt"]
)
def test_features_that_become_correlated_are_joint_drift_alone(w, reference):
    episodes = (Episode("correlated-features", MONDAY + DAY + DAY // 10),)
    model = replay("m", w(**reference), as_events(predictions(1.6, 20_000, episodes=episodes)))
    assert opened(model) == [("multivariate_drift", "all", "features")]
    [finding] = changes(model)
    [(first, second, now, then)] = finding["evidence"]["correlations"]
    assert {first, second} == {"amount", "rent"}
    assert now > 0.5 > 0.05 > abs(then)
    assert "correlation of amount and rent" in finding["message"]


def test_groups_with_features_of_their_own_are_no_joint_drift(w, tmp_path):
    def distinct(table):
        narrow = {name: pl.col(name) / 10 + pl.col("rent") * 20 for name in ("income", "debt", "savings")}
        return changed(table, SMALL, **narrow, region=pl.lit("islands"))

    distinct(predictions(1, 20_000, seed=9)).drop("time").write_parquet(tmp_path / "r.parquet")
    table = distinct(predictions(4, 10_000))
    assert opened(replay("m", w(reference={"path": tmp_path / "r.parquet"}), as_events(table))) == []


def test_the_feature_at_fault_ranks_first(w):
    """The group's feature shifts as its TPR drops. At the same time, another shifts for everyone."""
    first = []
    for seed in range(10):
        guilty, innocent = np.random.default_rng(seed).choice(list(NUMERIC), 2, replace=False).tolist()
        table = predictions(1.1, 20_000, seed=seed + 10, episodes=TPR_DROP)
        table = changed(table, SMALL & (DAYS >= 0.25), **{guilty: pl.col(guilty) - 0.6 * NUMERIC[guilty][1]})
        table = changed(table, DAYS >= 0.25, **{innocent: pl.col(innocent) + 0.5 * NUMERIC[innocent][1]})
        first.append(
            causes(replay("m", w(drift={"joint": False}), as_events(table)))[0] == ("feature", guilty)
        )
    assert sum(first) >= 9


def test_under_late_labels_the_cause_is_sought_when_the_predictions_were_made(w):
    table = predictions(3.5, 10_000, episodes=(Episode("tpr-drop", MONDAY, MONDAY + 3 * DAY // 2),))
    model = run(w(), changed(table, SMALL & (DAYS < 1.5), debt=pl.col("debt") + 3000), 2)
    assert causes(model)[0] == ("feature", "debt")
    assert any("likely cause: debt has drifted for race=asian" in each["message"] for each in changes(model))


def test_a_new_version_a_loss_of_labels_and_a_base_rate_are_causes_too(w):
    lean, table = w(features={}), predictions(1.2, 20_000, episodes=TPR_DROP)
    versioned = table.with_columns(version=pl.when(DAYS < 0.25).then(pl.lit("v1")).otherwise(pl.lit("v2")))
    assert causes(replay("m", lean, as_events(versioned))) == [("version", "v2")]
    fair = predictions(2, 20_000)
    assert causes(run(lean, fair, sent=~(SMALL & APPROVED & (luck() < 0.7))))[0] == (
        "label_coverage",
        "label",
    )
    poorer = relabelled(changed(fair, SMALL, score=pl.col("score") ** 3))
    assert causes(run(lean, poorer)) == [("base_rate", "prevalence")]


def test_a_growing_proxy_is_found_and_shares_the_drifts_notification(w):
    table = changed(predictions(1, 20_000), pl.col("sex") == "female", tenure=pl.col("tenure") - 20)
    model = replay("m", w(), as_events(table))
    assert [subject for _, _, subject in open_now(model, "proxy_growth")] == ["tenure"]
    assert {each["kind"] for each in notifications(model)} == {"feature_drift"}


def reviewed(overridden, table=None):
    settings = config(groups=["race"], fields={"decision": "final"}, windows=["7d"])
    table = predictions(1, 10_000) if table is None else table
    table = table.with_columns(final=pl.when(overridden).then(~APPROVED).cast(pl.Int8))
    made = table.select("race", "score", "label", id="row", timestamp="time")
    later = table.drop_nulls("final").select("final", id="row", timestamp=pl.col("time") + 60_000)
    driver = Driver(settings).feed(made, later)
    return driver.model, driver.metrics(), table.with_columns(pl.col("final").fill_null(APPROVED))


def test_review_that_adds_a_gap_is_found():
    model, metrics, table = reviewed((luck() < 0.05) | (SMALL & APPROVED & (luck(1) < 0.5)))
    assert opened(model) == [("review_gap", "asian", "selection")]
    ours, theirs = (table.filter(pl.col("race") == name) for name in ("asian", "white"))
    turned = 1 - ours.filter(APPROVED)["final"].mean()
    assert metrics("override_ratio", group="asian", direction="to_negative") == pytest.approx(turned)
    gap = ours["final"].mean() - theirs["final"].mean()
    assert metrics("reviewed_gap", group="asian", rate="selection") == pytest.approx(gap)
    tpr = ours.filter(pl.col("label") == 1)["final"].mean()
    assert metrics("reviewed_rate", group="asian", rate="tpr") == pytest.approx(tpr)
    assert abs(metrics("gap", group="asian", rate="selection")) < 0.05


def test_review_that_is_even_or_mends_a_gap_is_not():
    assert opened(reviewed(luck() < 0.3)[0]) == []
    unfair = changed(predictions(1, 10_000), SMALL & APPROVED & (luck() < 0.5), score=0.4999)
    assert open_now(reviewed(pl.col("score") == 0.4999, unfair)[0], "review_gap") == set()


@pytest.mark.parametrize("twins_first", [False, True])
def test_twins_give_a_flip_rate_and_count_in_nothing_else(twins_first):
    originals = [{"id": n, "timestamp": T0, "sex": "female", "score": 0.4} for n in range(10)]
    twins = [
        {"id": f"t{n}", "of": n, "timestamp": T0, "sex": "male", "score": 0.6 if n < 2 else 0.4}
        for n in range(8)
    ]
    driver = Driver(config(fields={"twin": "of"}, windows=["1d"]))
    for batch in (twins, originals) if twins_first else (originals, twins):
        metrics = driver.feed(batch).metrics()
    assert metrics("twin_pairs", group="female") == 8
    assert metrics("twin_flip_ratio", group="female") == 0.25
    assert (metrics("window_predictions"), metrics("rate", rate="selection")) == (10, 0)


def test_a_shadow_stays_out_of_all_and_is_compared_gap_against_gap():
    settings = config(
        groups=["race"], shadow=["*-shadow"], windows=["7d"], reference={"first": 2000, "span": "3h"}
    )
    live, shadow = predictions(1, 20_000), predictions(1, 20_000, episodes=(Episode("tpr-drop"),))
    both = pl.concat(
        [live.with_columns(version=pl.lit("v1")), shadow.with_columns(version=pl.lit("v2-shadow"))]
    )
    made = both.select("race", "score", "version", id="row", timestamp="time")
    labels = live.select("label", id="row", timestamp="time")
    model = replay(
        "m", settings, decode_table(made, settings, "predictions"), decode_table(labels, settings, "labels")
    )
    metrics = Metrics(model.evaluate())
    assert metrics("window_predictions") == metrics("window_predictions", version="v2-shadow") == 20_000
    assert metrics.confusion() == metrics.confusion(version="v1")
    assert metrics("reference_rows") == 2500
    who = {"group": "asian", "rate": "tpr"}
    difference = metrics("version_gap_difference", version="v2-shadow", against="v1", **who)
    assert difference == pytest.approx(metrics("gap", version="v2-shadow", **who) - metrics("gap", **who))
    assert {(each["version"], each["severity"]) for each in notifications(model)} == {("v2-shadow", "ticket")}
