"""The committed rules under `promtool test rules`."""

import pytest

from monitor.export.rules.findings import alert_name
from monitor.findings.kinds import KINDS
from tests.export.promtool import OURS, SUMMARIES, alert, finding_alert
from tests.export.scenarios import (
    CLUSTER_FAILURES,
    DAY,
    FAILURES,
    GAP,
    HEALTHY,
    HOUR,
    MODEL,
    PREDICTIONS,
    TOPIC,
    always,
    between,
    down,
    finding,
    now,
    stuck,
)


def test_every_alert_has_a_case():
    own_tests = {"GapwatchAbsent", "GapwatchTargetDown", "GapwatchWatchdog", "GapwatchWorkerBehind"}
    assert set(SUMMARIES) == {*map(alert_name, KINDS), *FAILURES, *CLUSTER_FAILURES, *own_tests}


@pytest.mark.parametrize("kind", KINDS)
def test_a_finding_is_quiet_then_fires_then_resolves(promtool, kind):
    severity = "ticket" if KINDS[kind].notifies else "info"
    series = HEALTHY | {finding(kind, severity): between(5, 10, 1)}
    promtool({"a": series}, {4: [], 5: [alert_name(kind)], 10: []}, [finding_alert(kind, 5, severity)])


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_quiet_then_fires_once_for_two_instances_then_resolves(promtool, name):
    case = FAILURES[name]
    quiet, firing, resolved = case.minutes
    labels = OURS | case.labels | {"severity": case.severity, "about": "monitor"}
    promtool(
        dict.fromkeys("ab", HEALTHY | case.series),
        {quiet: [], firing: [name], resolved: []},
        [alert(name, firing, f"credit: {case.description}", **labels)],
    )


def test_a_gapwatch_that_was_never_seen_is_absent_and_the_watchdog_always_fires(promtool):
    absent = "No scrape target serves gapwatch's metrics, so no model is being watched."
    watchdog = "Send this alert to a dead man's switch, which tells you when it stops coming."
    promtool(
        {"a": down(HEALTHY, 0, 10)},
        {4: [], 6: ["GapwatchAbsent"], 10: []},
        [
            alert("GapwatchAbsent", 6, absent, severity="page", about="monitor"),
            alert("GapwatchWatchdog", 0, watchdog, severity="none", about="monitor"),
        ],
    )


def test_a_target_that_never_answered_is_told_beside_one_that_works(promtool):
    text = "b does not answer. A model is not watched, or a cluster is a worker short."
    target = {"job": "ml/gapwatch", "instance": "b", "severity": "ticket", "about": "monitor"}
    promtool(
        {"a": HEALTHY, "b": {"up": between(0, 20, 0, 1)}},
        {14: [], 16: ["GapwatchTargetDown"], 20: []},
        [alert("GapwatchTargetDown", 16, text, **target)],
    )


def test_a_dead_target_raises_one_alert_whether_or_not_it_ever_answered(promtool):
    promtool({"a": down(HEALTHY, 5) | {"up": between(0, 5, 1, 0)}}, {40: ["GapwatchDown"]})
    promtool({"a": {"up": always(0)}}, {40: ["GapwatchAbsent"]})


def test_a_finding_that_follows_another_raises_no_alert(promtool):
    promtool(
        {"a": HEALTHY | GAP | {finding("feature_drift", "info"): always(1)}}, {9: ["GapwatchFairnessGap"]}
    )


def test_a_backlogs_findings_are_quiet_unless_still_open_at_its_end(promtool):
    past = {
        f"catching_up{{{MODEL}}}": between(0, 30, 1, 0),
        finding("data_quality", "page"): between(5, 20, 1),
    }
    promtool({"a": HEALTHY | GAP | past}, {10: [], 29: [], 30: ["GapwatchFairnessGap"]})


def test_alerts_outlive_the_monitor_until_its_successor_has_caught_up(promtool):
    broken = HEALTHY | GAP | {"config_reload_success{}": always(0)}
    successor = down(HEALTHY | {f"catching_up{{{MODEL}}}": between(0, 130, 1, 0)}, 0, 100)
    held = ["GapwatchFairnessGap", "GapwatchReloadRefused"]
    unchecked = "credit: gapwatch is down or catching up, so this could not be checked again."
    promtool(
        {"a": down(broken, 20), "b": successor},
        {19: held, 21: held, 99: [*held, "GapwatchDown"], 129: held[:1], 130: []},
        [
            finding_alert("fairness_gap", 99, "page"),
            alert("GapwatchReloadRefused", 99, unchecked, **OURS, severity="ticket", about="monitor"),
        ],
    )


def test_instances_that_disagree_give_one_alert_and_one_may_stop(promtool):
    milder = HEALTHY | {finding("fairness_gap", "ticket", "It is a little worse."): between(5, 99, 1)}
    one = ["GapwatchFairnessGap"]
    promtool(
        {"a": milder, "b": down(HEALTHY | GAP, 20)},
        {10: one, 40: one},
        [
            finding_alert("fairness_gap", 10, "page"),
            finding_alert("fairness_gap", 40, "ticket", "It is a little worse."),
        ],
    )


def test_instances_with_different_routing_break_no_rule(promtool):
    other = {name.replace("risk", "fraud"): values for name, values in (HEALTHY | GAP).items()}
    promtool({"a": HEALTHY | GAP, "b": other}, {10: ["GapwatchFairnessGap"]})


def test_a_model_that_leaves_the_config_takes_its_alerts_along(promtool):
    own = {name: values for name, values in (HEALTHY | GAP).items() if MODEL in name}
    promtool({"a": HEALTHY | down(own, 20)}, {19: ["GapwatchFairnessGap"], 20: [], 40: []})


def test_one_models_monitor_may_die_while_anothers_runs(promtool):
    other = {name.replace("credit", "fraud"): values for name, values in HEALTHY.items()}
    promtool({"a": down(HEALTHY, 10), "b": other}, {20: ["GapwatchDown"]})


def test_records_lost_while_the_monitor_was_down_are_told_and_older_losses_are_not(promtool):
    gaps = f'kafka_gaps_total{{{TOPIC},reason="retention"}}'
    before, after = (HEALTHY | {gaps: always(count)} for count in (3, 4))
    promtool(
        {"a": down(before, 80), "b": down(after, 0, 300)}, {79: [], 301: ["GapwatchRecordsLost"], 370: []}
    )
    promtool({"a": down(before, 80, 300)}, {301: []})


def test_a_model_that_never_had_a_prediction_is_told(promtool):
    silent = {f"last_event_timestamp_seconds{{{PREDICTIONS}}}": always(None)}
    promtool({"a": HEALTHY | silent}, {15: [], 25: ["GapwatchPredictionsStopped"]})


def test_the_usual_night_is_no_outage_and_an_outage_never_becomes_usual(promtool):
    def latest(minute):
        """Nothing from 18:00 to midnight, nor after noon on the third day."""
        evening = minute - minute % DAY + 18 * HOUR
        return min(stuck(evening, evening + 6 * HOUR)(minute), now(2 * DAY + 12 * HOUR))

    stopped = ["GapwatchPredictionsStopped"]
    promtool(
        {"a": HEALTHY | {f"last_event_timestamp_seconds{{{PREDICTIONS}}}": latest}},
        {DAY + 23 * HOUR: [], 2 * DAY + 12 * HOUR + 32: stopped, 4 * DAY: stopped},
    )
