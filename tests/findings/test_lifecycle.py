"""Findings open on a fault, say what it is, and close on a fix and on nothing else."""

import re
from datetime import UTC, datetime

import polars as pl
import pytest

from monitor.engine.offline import replay
from monitor.simulate.workload import MONDAY, Episode, Workload, as_events
from monitor.times import DAY, END_OF_TIME, HOUR, YEAR
from tests.engine.driving import Driver
from tests.findings.journal import changes, notifications, open_now, opened

GAP = ("fairness_gap", "asian", "tpr")


def rows(fault, start, end, *, since=0.5, until=END_OF_TIME, **workload):
    episodes = (
        (Episode(fault, MONDAY + int(since * DAY), min(MONDAY + int(until * DAY), END_OF_TIME)),)
        if fault
        else ()
    )
    stream = Workload(seed=2, episodes=episodes, **workload)
    return stream.rows(MONDAY + int(start * DAY), MONDAY + int(end * DAY)).drop("label_time")


def feed(driver, table):
    driver.model.feed([as_events(table)], table["time"].max())
    return driver


def test_a_fair_model_raises_nothing(w):
    assert opened(replay("m", w(), as_events(rows(None, 0, 4)))) == []


@pytest.mark.parametrize(
    ("fault", "finding", "severity"),
    [
        ("tpr-drop", GAP, "page"),
        ("feature-shift", ("feature_drift", "asian", "income"), "ticket"),
        ("gross-break", ("feature_drift", "all", "debt"), "page"),
        ("missing-feature", ("data_quality", "all", "savings"), "page"),
        ("group-vanishes", ("population_shift", "asian", "share"), "ticket"),
    ],
)
def test_a_fault_is_named_notifies_once_and_closes_after_the_fix(w, fault, finding, severity):
    model = replay("m", w(), as_events(rows(fault, 0, 3.5, until=1.5)))
    assert opened(model).count(finding) == 1
    told = notifications(model)
    assert {(each["kind"], each["group"], each["subject"]) for each in told} == {finding}
    assert told[-1]["severity"] == severity
    assert finding not in open_now(model)


def test_the_message_and_the_metrics_carry_the_facts(w):
    driver = feed(Driver(w()), rows("tpr-drop", 0, 1.5))
    [(labels, _)] = driver.metrics().select("finding_info", kind="fairness_gap")
    assert (labels["attribute"], labels["group"], labels["subject"]) == ("race", "asian", "tpr")
    pattern = (
        r"The true positive rate of race=asian is [\d.]+% \(\d+ of \d+\) "
        r"against [\d.]+% \([\d,]+ of [\d,]+\) for race=white since 2026-01-05 \d\d:\d\d UTC, "
        r"a gap of -[\d.]+ points \(95% interval -[\d.]+ to -[\d.]+\); it is new"
    )
    assert re.match(pattern, labels["message"])
    assert driver.metrics()("finding", kind="fairness_gap", group="asian") == 1


def test_a_finding_survives_a_restart_and_silence(w):
    driver = feed(Driver(w()), rows("tpr-drop", 0, 1.5))
    driver.restart()
    driver.feed(until=MONDAY + 2 * YEAR)
    assert GAP in open_now(driver.model)
    assert opened(driver.model).count(GAP) == 1


def test_a_fault_that_lasts_never_closes_and_never_notifies_again(w):
    table = rows(None, 0, 14, per_day=3000).drop("label")
    lower = pl.when(pl.col("race") == "asian").then(pl.col("score") * 0.7).otherwise("score")
    model = replay("m", w(features={}), as_events(table.with_columns(score=lower)))
    assert changes(model, "closed") == []
    assert {each["time"][:10] for each in notifications(model)} == {"2026-01-05"}


def test_one_stale_timestamp_does_not_cut_a_learnt_reference_short(w):
    table = rows(None, 0, 1, per_day=2000)
    stale = table.with_columns(time=pl.when(pl.col("row") == 5).then(MONDAY - 30 * DAY).otherwise("time"))
    driver = feed(Driver(w(features={}, reference={"first": 500, "span": "2d"})), stale)
    assert (driver.metrics()("reference_ready"), driver.metrics()("reference_rows")) == (0, 1999)


def test_a_baseline_that_names_no_group_is_a_ticket(w):
    driver = feed(Driver(w(groups={"sex": {"baseline": "men"}}, features={})), rows(None, 0, 0.02))
    assert [(each["kind"], each["group"], each["severity"]) for each in notifications(driver.model)] == [
        ("data_quality", "men", "ticket")
    ]


def test_findings_do_not_depend_on_batch_size(w):
    table = rows("tpr-drop", 0, 1.2, since=0.3)
    config = w(reference={"first": 2000, "span": "4h"})
    whole, pieces = feed(Driver(config), table), Driver(config)
    for piece in table.iter_slices(1700):
        feed(pieces, piece).restart()
    assert GAP in opened(whole.model)
    assert list(whole.model.journal.entries()) == list(pieces.model.journal.entries())


def test_a_look_does_not_see_a_correction_that_came_after_it(w):
    table = rows(None, 0, 0.5)
    wrong = table.with_columns(
        label=pl.when(pl.col("race") == "asian").then(1 - pl.col("label")).otherwise("label")
    )
    corrections = table.select("row", "label", time=pl.lit(MONDAY + DAY, pl.Int64))
    driver = Driver(w())
    driver.model.feed([as_events(wrong), as_events(corrections, "labels")], MONDAY + DAY + HOUR)
    assert GAP in opened(driver.model)


def test_a_gap_that_was_in_the_reference_is_a_ticket(w, tmp_path):
    Workload(seed=3, episodes=(Episode("tpr-drop"),)).numbered(0, 30_000).drop("time").write_parquet(
        tmp_path / "r.parquet"
    )
    model = replay(
        "m", w(reference={"path": tmp_path / "r.parquet"}), as_events(rows("tpr-drop", 0, 2, since=0))
    )
    [told] = notifications(model)
    assert told["severity"] == "ticket"
    assert "already in the reference" in told["message"]


def test_a_gap_in_late_labels_is_a_ticket(w):
    table = rows("tpr-drop", 0, 1, since=0)
    labels = table.select("row", "label", time=pl.col("time") + 30 * DAY)
    model = replay("m", w(), as_events(table.drop("label")), as_events(labels, "labels"))
    assert [each["severity"] for each in changes(model) if each["kind"] == "fairness_gap"] == ["ticket"]


def test_an_accepted_gap_is_quiet_until_it_widens_or_expires(w):
    def run(tolerance, days):
        expires = datetime.fromtimestamp((MONDAY + days * DAY) / 1000, UTC).date()
        gap = {
            "attribute": "race",
            "group": "Asian",
            "tolerance": tolerance,
            "reason": "known",
            "expires": expires,
        }
        model = replay("m", w(fairness={"accepted": [gap]}), as_events(rows("tpr-drop", 0, 2.5, since=0)))
        return model, [each for each in changes(model, "opened") if each["kind"] == "fairness_gap"]

    assert run(0.25, 100)[1] == []
    assert "beyond the accepted 8.0" in run(0.08, 100)[1][0]["message"]
    model, [late] = run(0.25, 2)
    assert late["time"].startswith("2026-01-07T00")
    assert [each["state"] for each in model.journal.entries() if each["what"] == "acceptance"] == [
        "accepted",
        "ended",
    ]


def test_a_new_version_is_compared_with_the_one_before_and_closes_when_retired(w):
    table = rows("tpr-drop", 0, 2, since=1, version_every=DAY)
    driver = feed(Driver(w()), table)
    [ours] = [
        each
        for each in changes(driver.model, "opened")
        if (each["kind"], each["version"]) == ("fairness_gap", "v2")
    ]
    assert "it is new: it was not in version v1" in ours["message"]
    assert len({each["message"] for each in notifications(driver.model) if each["time"] <= ours["time"]}) == 1
    feed(driver, rows(None, 2, 3.3, per_day=2000, version_every=DAY).with_columns(row=pl.col("row") + 10**6))
    closed = {each["version"]: each["reason"] for each in changes(driver.model, "closed")}
    assert closed["v2"] == "its version was retired"


def test_replacing_the_reference_ends_drift_and_keeps_gaps(w, tmp_path):
    stream = Workload(seed=2, episodes=(Episode("gross-break"), Episode("tpr-drop")))
    driver = feed(Driver(w()), stream.rows(MONDAY, MONDAY + DAY))
    assert {("feature_drift", "all", "debt"), GAP} <= open_now(driver.model)
    stream.numbered(10**6, 10**6 + 20_000).drop("time").write_parquet(tmp_path / "new.parquet")
    driver.restart(w(reference={"path": tmp_path / "new.parquet"}))
    assert open_now(feed(driver, stream.rows(MONDAY + DAY, MONDAY + 2 * DAY)).model) == {
        GAP,
        ("estimated_fairness_gap", *GAP[1:]),
    }


def test_silence_has_a_meaning(w):
    driver = feed(Driver(w()), rows(None, 0, 0.05).drop("label"))
    assert open_now(driver.model, "insufficient_data") == {
        ("insufficient_data", "all", rate) for rate in ("tpr", "fpr")
    }
    early = feed(driver, rows(None, 0.05, 0.2)).metrics()
    assert ("insufficient_data", "native", "tpr") in open_now(driver.model, "insufficient_data")
    late = feed(driver, rows(None, 0.2, 2)).metrics()
    assert open_now(driver.model, "insufficient_data") == set()
    smallest = [each("detectable_gap", group="asian", rate="tpr") for each in (early, late)]
    assert 0.05 < smallest[1] < 0.15 < smallest[0]


def test_without_labels_a_groups_selection_rate_is_still_judged(w):
    table = rows(None, 0, 1).drop("label")
    refused = (pl.col("race") == "asian") & (pl.col("row") % 5 < 2) & (pl.col("score") >= 0.5)
    table = table.with_columns(score=pl.when(refused).then(1 - pl.col("score")).otherwise("score"))
    model = replay("m", w(), as_events(table))
    assert ("prediction_drift", "asian", "prediction") in opened(model)
