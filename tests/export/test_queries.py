"""What the dashboards' queries give in the cases that the demo never reaches."""

import pytest

from monitor.config.model import ModelConfig
from monitor.export import policy
from tests.export.dashboards import DASHBOARDS, filled, queries
from tests.export.promtool import input_series, run
from tests.export.scenarios import MODEL, WORKER, always, as_of, between, finding, starting, three

CHOSEN = {"job": "j", "instance": "i", "model": "m", "version": "all", "window": "1d", "attribute": "race"}
LABELS = ",".join(f'{name}="{value}"' for name, value in CHOSEN.items())


@pytest.fixture
def check(tmp_path):
    def check(panel, metric, series, expected):
        """The first query of that Fairness panel which names the metric."""
        expr = next(expr for at, expr in queries(DASHBOARDS["fairness"]) if at == panel and metric in expr)
        inputs = [
            {"series": "gapwatch_" + name.replace("{", f"{{{LABELS},"), "values": str(value)}
            for name, value in series.items()
        ]
        samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
        query = {"expr": filled(expr, CHOSEN), "exp_samples": samples}
        suite = {"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": [query]}]}
        run(tmp_path, suite)

    return check


def test_an_estimate_is_marked_while_it_is_not_trusted(check):
    series = {
        'estimated_gap{group="a",rate="tpr"}': 0.25,
        'estimated_gap{group="b",rate="tpr"}': -0.5,
        'estimates_trusted{group="a"}': 1,
        'estimates_trusted{group="b"}': 0,
    }
    expected = {
        '{group="a",rate="tpr",trust="trusted"}': 0.25,
        '{group="b",rate="tpr",trust="NOT TRUSTED"}': -0.5,
    }
    check("Estimated gap to the baseline", "estimated_gap", series, expected)


@pytest.mark.parametrize(
    "cells",
    [
        {"tp": 1, "fp": 2, "tn": 3, "fn": 6},
        {f"{cell}:{name}": 3 for cell in ("tp", "fp", "tn", "fn") for name in "xyz"},
        {"labelled": 12},
    ],
    ids=["binary", "multiclass", "regression"],
)
def test_each_label_counts_once(check, cells):
    series = {f'confusion{{group="a",outcome="{cell}"}}': count for cell, count in cells.items()}
    check("$rate by $attribute", "confusion", series, {'{group="a"}': 12})


@pytest.mark.parametrize(("amount", "drawn"), [(250, [250]), (None, [])])
def test_a_regression_model_is_never_drawn_with_the_tolerance_of_a_rate(amount, drawn):
    config = ModelConfig(task="regression", groups=["sex"], fairness={"amount": amount})
    [table] = (each for each in policy.samples({"m": config}) if each.metric is policy.TOLERANCE)
    assert [value for labels, value in table if labels["section"] == "fairness"] == drawn


def test_a_cluster_is_shown_once_and_as_it_is_now_whatever_a_worker_that_is_behind_says(tmp_path):
    series = WORKER | {
        finding("data_quality", "page"): between(0, 15, 1),
        'join_waiting{model="credit",stream="labels"}': between(0, 15, 900, 7),
        "state_size_bytes{}": always(10),
        "state_limit_bytes{}": always(100),
    }
    workers = three(series)
    for number, (name, own) in enumerate(workers.items()):
        own[finding("fairness_gap", "ticket", f"{name} says")] = always(1)
        own[f'kafka_lag_records{{topic="scores",partition="{number}"}}'] = always(2)
    workers |= {"cut-off": as_of(series, 10, 10), "new": starting(series, 29, 40)}
    workers["restarted"] = as_of(three(series)["b"], 2, 0, 28)
    told = f'{{{MODEL},kind="fairness_gap",severity="ticket",message="a says"}}'
    expected = {
        "Models watched": {"{}": 1},
        "Pages": {"{}": 0},
        "Tickets": {"{}": 1},
        "Findings": {told: 1},
        "Behind the clock": {f"{{{MODEL}}}": 1},
        "Reading": {"{}": 1},
        "Events read": {f'{{{MODEL},stream="{it}"}}': 100 / 60 for it in ("predictions", "labels")},
        "Waiting in the join": {f'{{{MODEL},stream="labels"}}': 7},
        "Kafka lag": {'{topic="scores"}': 6},
        "Disk budget used": {"{}": 0.6},
        "Workers": {"{}": 6},
        "Shards missing": {"{}": 0},
    }
    panels = dict(queries(DASHBOARDS["overview"]) + queries(DASHBOARDS["pipeline"]))
    chosen = CHOSEN | {"job": ".+", "instance": ".+", "model": "credit", "__rate_interval": "5m"}
    tests = [
        {
            "expr": f"round(1000 * ({filled(panels[title], chosen)}))",
            "eval_time": "30m",
            "exp_samples": [{"labels": at, "value": round(1000 * value)} for at, value in samples.items()],
        }
        for title, samples in expected.items()
    ]
    inputs = input_series(workers, range(31))
    run(tmp_path, {"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": tests}]})
