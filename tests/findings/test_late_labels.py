"""Labels that are late, stop, or reach some people less."""

import polars as pl
import pytest

from monitor.engine.offline import replay
from monitor.simulate.workload import MONDAY, as_events
from monitor.stats.cohorts import cohort
from monitor.tally.levels import Run
from monitor.times import DAY, HOUR
from tests.engine.driving import Driver, Metrics
from tests.findings.journal import changes, open_now, opened
from tests.findings.streams import (
    APPROVED,
    BY_OUTCOME,
    DAYS,
    SMALL,
    changed,
    luck,
    predictions,
    relabelled,
    run,
)

EVERY_CRITERION = {"criteria": ["equalized_odds", "predictive_parity", "accuracy_parity", "calibration"]}


@pytest.fixture
def lean(w):
    return lambda **settings: w(features={}, **settings)


@pytest.mark.parametrize(
    "reference", [{}, {"reference": {"first": 4000, "span": "2d"}}], ids=["file", "learnt"]
)
def test_a_delay_that_depends_on_the_outcome_raises_nothing(lean, reference):
    assert opened(run(lean(fairness=EVERY_CRITERION, **reference), predictions(26), BY_OUTCOME)) == []


def test_that_delay_cannot_make_a_gap_in_accuracy_out_of_a_difference_in_scores(lean):
    # Exactly as accurate as everyone else, by symmetry, but with few positives.
    table = relabelled(changed(predictions(24), SMALL & APPROVED & (luck() < 0.8), score=1 - pl.col("score")))
    model = run(lean(fairness={"criteria": ["accuracy_parity", "calibration"]}), table, BY_OUTCOME)
    assert Metrics(model.evaluate())("rate", rate="accuracy", group="asian") is not None
    # Lower scores do mean a lower TPR.
    assert {kind for kind, _, _ in opened(model)} <= {"prediction_drift", "proxy_growth", "performance_drop"}


def test_a_real_gap_in_precision_is_found_once_a_cohort_is_complete(lean):
    table = changed(predictions(24), SMALL & APPROVED & (luck() < 0.5), label=0)
    model = run(lean(fairness={"criteria": ["predictive_parity"]}), table, BY_OUTCOME)
    [gap] = [each for each in changes(model, "opened") if each["kind"] == "fairness_gap"]
    assert (gap["group"], gap["subject"], gap["severity"]) == ("asian", "ppv", "ticket")
    assert gap["time"] >= "2026-01-25"


def test_rates_that_mix_outcomes_are_left_out_while_only_one_has_come(lean):
    metrics = Metrics(run(lean(), predictions(3), BY_OUTCOME).evaluate())
    assert metrics("rate", rate="tpr") == pytest.approx(11 / 16, abs=0.04)
    assert [metrics("rate", rate=rate) for rate in ("ppv", "npv", "accuracy", "prevalence")] == [None] * 4
    assert metrics.select("calibration") == []


@pytest.mark.parametrize("delay", [0, BY_OUTCOME], ids=["prompt", "by outcome"])
def test_flipped_labels_are_concept_drift_and_spoil_that_groups_estimates(lean, delay):
    model = run(lean(), changed(predictions(6, 4000), SMALL & (DAYS > 1), label=1 - pl.col("label")), delay)
    assert {group for _, group, _ in open_now(model, "concept_drift")} == {"asian"}
    marks = Metrics(model.evaluate()).select("estimates_trusted")
    assert [labels["group"] for labels, trusted in marks if not trusted] == ["asian"]


@pytest.mark.parametrize("delay", [0, BY_OUTCOME], ids=["prompt", "by outcome"])
def test_scores_that_shift_but_stay_calibrated_are_no_concept_drift(lean, delay):
    table = relabelled(changed(predictions(26), (DAYS > 3) & ~SMALL, score=pl.col("score") ** 2))
    kinds = {kind for kind, _, _ in opened(run(lean(), table, delay))}
    assert "prediction_drift" in kinds
    assert not kinds & {"concept_drift", "label_coverage", "selective_labels"}


def test_the_calibration_criterion_sees_errors_that_cancel(lean):
    table = changed(predictions(4, 4000), SMALL & (luck() < 0.7), label=1 - pl.col("label"))
    model = run(lean(fairness={"criteria": ["calibration"]}), table)
    assert open_now(model, "fairness_gap") == {("fairness_gap", "asian", "calibration")}


@pytest.mark.parametrize(("delay", "within"), [(0, 0.2), (10, 0.5)])
def test_labels_that_stop_are_found_and_the_finding_closes_when_they_resume(lean, delay, within):
    model = run(lean(), predictions(13 + delay, 1000), delay, sent=~DAYS.is_between(9, 11))
    began, ended = (each for each in changes(model) if each["subject"] == "stopped")
    noticed = pl.Series([began["time"]]).str.to_datetime(time_zone="UTC").dt.epoch("ms")[0]
    assert 0 < (noticed - MONDAY) / DAY - 9 - delay <= within + 0.25
    assert (began["kind"], ended["state"]) == ("label_coverage", "closed")


@pytest.mark.parametrize(
    "delay", [25, 1 - DAYS % 1, 7 - DAYS % 7, -2 * luck()], ids=["long", "nightly", "weekly", "early"]
)
def test_a_steady_delay_is_no_finding(lean, delay):
    table = predictions(30, 500)
    model = run(lean(), table, delay)
    late = [
        each
        for each in changes(model, "opened")
        if each["time"] > "2026-01-08" or each["subject"] != "unmatched"
    ]
    assert late == []


def test_labels_that_slow_down_are_found(lean):
    delay = pl.when((DAYS > 8) & (luck() < 0.6)).then(5).otherwise(0.1)
    assert opened(run(lean(), predictions(11, 1000), delay)) == [("label_coverage", "all", "slowed")]


def test_labels_that_reach_one_group_less_are_found(lean):
    model = run(lean(), predictions(3), 0.1, sent=luck() < pl.when(SMALL).then(0.3).otherwise(0.8))
    assert opened(model) == [("label_coverage", "asian", "coverage")]
    assert Metrics(model.evaluate())("label_coverage_ratio", group="asian") == pytest.approx(0.27, abs=0.1)


def test_a_hundred_labels_that_match_nothing_are_counted_and_found(lean):
    table = predictions(1)
    strays = table.head(100).select("label", row=pl.col("row") + 10**6, time=pl.col("time") + HOUR)
    model = replay("m", lean(), as_events(table.drop("label")), as_events(strays, "labels"))
    assert Metrics(model.evaluate())("join_waiting", stream="labels") == 100
    [finding] = changes(model)
    assert (finding["kind"], finding["subject"]) == ("label_coverage", "unmatched")
    assert finding["time"] < "2026-01-05T07"


@pytest.mark.parametrize(("labels", "found"), [({}, 1), ({"expected_delay": "180d"}, 0)])
def test_expected_delay_keeps_a_new_model_quiet(lean, labels, found):
    model = run(lean(labels=labels), predictions(45, 20), sent=False)
    assert opened(model) == [("label_coverage", "all", "stopped")] * found


def test_a_backfill_of_labels_ends_the_wait_for_them_at_once(lean):
    table = predictions(1, 1000)
    driver = Driver(lean(topics={"predictions": "p", "labels": "l"}))
    driver.model.feed([as_events(table.drop("label"))], now := MONDAY + 75 * DAY + HOUR // 3)
    assert open_now(driver.model) == {("label_coverage", "all", "stopped")}
    driver.model.feed([as_events(table.select("row", "label", time=pl.lit(now)), "labels")], now + 120_000)
    assert open_now(driver.model) == set()


def test_cohorts_say_when_it_started_and_how_complete_they_are(lean):
    table = changed(predictions(8), DAYS >= 3, label=1 - pl.col("label"))
    model = run(lean(), table, pl.when(luck() < 0.5).then(1).otherwise(4))
    days = (model.window("day", [Run(DAY, MONDAY + n * DAY, MONDAY + (n + 1) * DAY)]) for n in range(8))
    found = [cohort(day, model.now) for day in days]
    assert [round(each.complete[0], 1) for each in found] == [1, 1, 1, 1, 0.5, 0.5, 0.5, 0]
    assert [each.rates["tpr"][0][0] > 0.5 for each in found[:7]] == [True] * 3 + [False] * 4
    first = table.filter(DAYS < 1, pl.col("label") == 1)
    assert found[0].rates["tpr"][0][0] == pytest.approx(first.select(APPROVED.mean()).item())
