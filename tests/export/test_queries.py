"""What the dashboards' queries give in the cases that the demo never reaches."""

import subprocess

import pytest
import yaml

from monitor.config.model import ModelConfig
from monitor.export import policy
from tests.export.dashboards import DASHBOARDS, filled, queries
from tests.services import require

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
        (tmp_path / "test.yml").write_text(yaml.safe_dump(suite))
        command = [require("promtool"), "test", "rules", tmp_path / "test.yml"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr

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
