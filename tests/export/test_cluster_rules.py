"""The committed rules on the workers of a cluster, under `promtool test rules`."""

import pytest

from monitor.export.rules.findings import alert_name
from tests.export.promtool import OURS, alert, finding_alert
from tests.export.scenarios import (
    CLUSTER_FAILURES,
    FAILURES,
    GAP,
    HEALTHY,
    HEARD,
    HOUR,
    LABELS,
    MODEL,
    OWN_GAPS,
    PREDICTIONS,
    STALE,
    SUPERSEDED,
    TOPIC,
    WORKER,
    always,
    as_of,
    between,
    counting,
    down,
    during,
    finding,
    now,
    starting,
    stuck,
    three,
)

CASES = FAILURES | CLUSTER_FAILURES
FINDING = [alert_name("fairness_gap")]
TICKET = OURS | {"severity": "ticket", "about": "monitor"}


def throughout(minutes, firing=()):
    return {minute: list(firing) for minute in minutes}


@pytest.mark.parametrize("name", CLUSTER_FAILURES)
def test_a_clusters_failure_is_quiet_then_fires_once_then_resolves(promtool, name):
    case = CASES[name]
    quiet, firing, resolved = case.minutes
    labels = OURS | case.labels | {"severity": case.severity, "about": "monitor"}
    promtool(
        three(WORKER | case.series),
        {quiet: [], firing: [name], resolved: []},
        [alert(name, firing, f"credit: {case.description}", **labels)],
    )


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if name != "GapwatchDown" and case.minutes[2] < 3 * HOUR]
)
def test_a_failure_fires_once_and_on_time_though_a_worker_is_replaced(promtool, name):
    quiet, firing, resolved = CASES[name].minutes
    workers = three(WORKER | CASES[name].series)
    workers |= {"a": down(workers["a"], quiet - 1), "d": starting(workers["a"], quiet - 1, quiet + 1)}
    promtool(workers, {quiet: [], firing: [name], resolved: []})


def test_a_cluster_is_down_only_when_its_last_worker_is(promtool):
    workers = three(WORKER | GAP)
    workers = {name: down(workers[name], end) for name, end in zip("abc", (10, 20, 30), strict=True)}
    promtool(workers, throughout(range(5, 35), FINDING) | {37: [*FINDING, "GapwatchDown"]})


def test_losing_a_worker_pages_no_one(promtool):
    takeover = {STALE: between(10, 15, 2, 0), f"event_time_seconds{{{MODEL}}}": stuck(10, 15)}
    workers = three(WORKER | GAP | takeover)
    workers["a"] = down(workers["a"], 10) | {"up": between(0, 10, 1, 0)}
    promtool(workers, throughout(range(5, 25), FINDING) | {60: [*FINDING, "GapwatchTargetDown"]})


def test_a_rolling_update_to_new_addresses_changes_no_alert(promtool):
    never = {f"last_event_timestamp_seconds{{{PREDICTIONS}}}": always(None)}
    workers = {}
    for minute, (name, series) in zip((30, 50, 70), three(WORKER | GAP | never).items(), strict=True):
        workers |= {name: down(series, minute), f"new-{name}": starting(series, minute, minute + 2)}
    promtool(workers, throughout(range(25, 100), [*FINDING, "GapwatchPredictionsStopped"]))


@pytest.mark.parametrize(
    "symptom",
    [
        {"kafka_reachable{}": always(0), f"kafka_unanswered_partitions{{{TOPIC}}}": always(1)},
        {"last_evaluation_timestamp_seconds{}": always(now(10)), STALE: always(0)},
        {f"catching_up{{{MODEL}}}": always(1)},
    ],
    ids=["cut off", "stuck", "never catching up"],
)
def test_a_worker_that_falls_behind_is_one_ticket_and_keeps_no_finding_open(promtool, symptom):
    workers = three(WORKER | {finding("fairness_gap", "page"): between(5, 20, 1)})
    workers["c"] = during(as_of(workers["c"], 10, 10, 200), symptom, 10, 200)
    behind = "GapwatchWorkerBehind"
    text = "credit: 1 of its cluster's workers serve old numbers or none. The others serve the present."
    promtool(
        workers,
        {19: FINDING, 20: [], 25: [], 28: [behind], 199: [behind], 210: []},
        [alert(behind, 28, text, **TICKET)],
    )


def test_no_finding_resolves_while_a_shard_is_missing(promtool):
    """Only the worker that died had seen it. Another that opens meanwhile is told."""
    workers = three(
        WORKER | {STALE: between(10, 30, 2, 0), finding("data_quality", "page"): between(15, 99, 1)}
    )
    workers["a"] = down(workers["a"] | GAP, 10)
    other = alert_name("data_quality")
    promtool(workers, {12: FINDING, 29: [*FINDING, other, "GapwatchShardMissing"], 40: [other]})


def test_a_finding_that_workers_word_and_rank_differently_is_one_alert(promtool):
    workers = three(WORKER | {STALE: between(8, 12, 1, 0)})
    for name, severity in zip("abc", ("info", "ticket", "info"), strict=True):
        workers[name][finding("fairness_gap", severity, f"{name} says")] = always(1)
    promtool(workers, throughout(range(15), FINDING), [finding_alert("fairness_gap", 9, "ticket", "b says")])


def test_brokers_that_are_away_are_the_one_page_though_no_shard_reports(promtool):
    away = {"kafka_reachable{}": between(11, 25, 0, 1), STALE: between(10, 26, 6, 0), HEARD: stuck(10, 26)}
    promtool(three(WORKER | away), throughout(range(16, 29), ["GapwatchKafkaUnreachable"]) | {31: []})


def test_a_cluster_whose_judge_never_ran_has_its_shards_missing(promtool):
    promtool(dict.fromkeys("abc", starting(WORKER, 0, 99)), {9: [], 40: ["GapwatchShardMissing"]})


def test_the_old_values_that_starting_workers_pass_through_are_no_news(promtool):
    past = {
        f'join_expired_total{{{LABELS},reason="disk_budget"}}': counting(1, 5, 10),
        f'rejected_events_total{{{PREDICTIONS},reason="not_json"}}': counting(10_000, 5, 10),
        f'kafka_gaps_total{{{TOPIC},reason="retention"}}': between(5, 999, 1, 0),
        OWN_GAPS: between(5, 999, 1, 0),
        finding("data_quality", "page"): between(0, 10, 1),
    }
    restart = {f"catching_up{{{MODEL}}}": between(100, 103, 1, 0)}
    workers = {name: as_of(series, 2, 100, 103) for name, series in three(WORKER | past | restart).items()}
    promtool(workers, throughout(range(90, 180)))


def test_what_each_worker_counts_for_itself_is_added_up_wherever_the_shards_are(promtool):
    unanswered = f"kafka_unanswered_partitions{{{TOPIC}}}"
    workers = three(WORKER | {'kafka_dead_letters_total{result="dropped"}': counting(1)})
    workers["a"][unanswered] = between(60, 65, 2, 0)
    workers["b"][unanswered] = between(65, 99, 2, 0)
    workers["c"][unanswered] = between(60, 99, 1, 0)
    names = ["GapwatchPartitionsUnanswered", "GapwatchDeadLettersDropped"]
    halted = "credit: 3 partitions of scores have no leader that answers, which halts the model."
    dropped = "credit: its gapwatch failed to write about 180 dead letters in the last hour."
    promtool(
        workers,
        {70: names},
        [
            alert(names[0], 70, halted, **TICKET | {"severity": "page", "topic": "scores"}),
            alert(names[1], 70, dropped, **TICKET),
        ],
    )


def test_a_superseded_workers_config_routes_and_raises_nothing(promtool):
    old = WORKER | GAP | {SUPERSEDED: always(1), f"kafka_topic_exists{{{TOPIC}}}": always(0)}
    old = {name.replace('team="risk"', 'team="old"'): values for name, values in old.items()}
    text = "credit: 1 of its cluster's workers have an older config, and take no shards."
    promtool(
        three(WORKER | GAP) | {"a": old},
        {29: FINDING, 40: [*FINDING, "GapwatchWorkerSuperseded"]},
        [finding_alert("fairness_gap", 40, "page"), alert("GapwatchWorkerSuperseded", 40, text, **TICKET)],
    )


def test_a_loss_in_a_clusters_topics_is_told_for_each_of_its_models_and_no_other(promtool):
    lost = WORKER | dict.fromkeys([OWN_GAPS, OWN_GAPS.replace("routed", "reports")], between(10, 99, 1, 0))
    second = {name.replace("credit", "fraud"): values for name, values in lost.items()}
    single = {name.replace("credit", "churn"): values for name, values in HEALTHY.items()}
    promtool(three(lost | second) | {"d": single}, {9: [], 11: ["GapwatchClusterRecordsLost"] * 4})


def test_moving_from_one_worker_to_three_changes_no_alert(promtool):
    workers = {name: starting(series, 10, 13) for name, series in three(WORKER | GAP).items()}
    promtool(workers | {"single": down(HEALTHY | GAP, 11)}, throughout(range(5, 40), FINDING))
