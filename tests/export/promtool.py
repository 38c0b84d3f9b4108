"""Runs `promtool test rules` on the series of `scenarios`."""

import subprocess

import yaml

from monitor.export.rules import ALERTS
from monitor.export.rules.findings import alert_name
from tests.export.scenarios import DAY
from tests.services import require
from tests.services.process import ROOT

SUMMARIES = {alert.name: alert.summary for alert in ALERTS}
OURS = {"model": "credit", "team": "risk"}


def run(folder, suite):
    (folder / "test.yml").write_text(yaml.safe_dump(suite, width=10**9))
    command = [require("promtool"), "test", "rules", folder / "test.yml"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def check_rules(folder, instances, firing, told=()):
    """`firing` names all alerts that fire, by minute, once for each. `told` gives some in full."""
    step = 1 if max(firing) < DAY else 4
    inputs = input_series(instances, range(0, max(firing) + step, step))
    counts = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [
                {"labels": f'{{alertname="{name}"}}', "value": names.count(name) or 1}
                for name in {*names, "GapwatchWatchdog"}
            ],
        }
        for minute, names in firing.items()
    ]
    test = {"interval": f"{step}m", "input_series": inputs, "promql_expr_test": counts}
    suite = {
        "rule_files": [str(ROOT / "config/prometheus/alerts.yml")],
        "evaluation_interval": f"{step}m",
        "tests": [test | {"alert_rule_test": list(told)}],
    }
    run(folder, suite)


def input_series(instances, minutes):
    return [
        {"series": _named(name, instance), "values": _values(values, minutes)}
        for instance, series in instances.items()
        for name, values in series.items()
    ]


def _named(series, instance):
    """With a target's labels. These, `team` among them, must reach no alert about a model."""
    if series == "up":
        return f'up{{job="ml/gapwatch",instance="{instance}"}}'
    return "gapwatch_" + series.replace("{", f'{{job="ml/gapwatch",instance="{instance}",team="platform",', 1)


def _values(series, minutes):
    values = [series(minute) for minute in minutes]
    return " ".join(
        str(value) if value is not None else "_" if before is None else "stale"
        for before, value in zip([None, *values], values, strict=False)
    )


def alert(name, minute, description, **labels):
    annotations = {
        "summary": SUMMARIES[name],
        "description": description,
        "runbook_url": f"docs/runbooks.md#{name.lower()}",
    }
    expected = [{"exp_labels": labels, "exp_annotations": annotations}]
    return {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": expected}


def finding_alert(kind, minute, severity, message="It is worse."):
    about = {"version": "all", "kind": kind, "attribute": "race", "group": "asian", "subject": "tpr"}
    return alert(
        alert_name(kind), minute, f"credit: {message}", **OURS, **about, severity=severity, about="model"
    )
