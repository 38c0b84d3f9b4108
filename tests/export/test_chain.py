"""For real: Kafka, a daemon and the demo, Prometheus with the committed rules, Alertmanager and a webhook."""

import contextlib
import json
import re
import time
import urllib.request
from types import SimpleNamespace

import pytest
import yaml

from monitor.cli import main
from tests.daemon.process import Gapwatch
from tests.export.dashboards import (
    CLUSTER_PANELS,
    DASHBOARDS,
    RULES_FILE,
    filled,
    named_metrics,
    queries,
    variables,
)
from tests.services import wait_until
from tests.services.process import ROOT
from tests.services.prometheus import Alertmanager, Prometheus
from tests.services.webhook import Webhook

DEMO_MODEL = "credit"


class EagerPrometheus(Prometheus):
    """An alert that fires before Alertmanager is discovered would wait a minute to be sent again."""

    def command(self):
        return [*super().command(), "--rules.alert.resend-delay=10s"]


def example_routing(webhook):
    """The committed example without its waits, and with each receiver at the webhook's path of its name."""
    text = (ROOT / "config/prometheus/alertmanager.yml").read_text()
    config = yaml.safe_load(re.sub(r"(group_wait|group_interval): \w+", r"\1: 1s", text))
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": f"{webhook.url}/{receiver['name']}"}]
    return config


@pytest.fixture(scope="module")
def chain(kafka, tmp_path_factory):
    """The daemon runs the Compose stack's model, as `loans`, on a backlog that ends in a fault."""
    folder = tmp_path_factory.mktemp("chain")
    model = yaml.safe_load((ROOT / "deploy/compose/gapwatch.yaml").read_text())["models"]["credit"]
    model["topics"] = {"predictions": kafka.create_topic(), "labels": kafka.create_topic()}
    broker = {"bootstrap_servers": kafka.bootstrap_servers, "dead_letter_topic": kafka.create_topic()}
    with contextlib.ExitStack() as stack:
        demo = stack.enter_context(Gapwatch(folder / "demo"))
        began = time.monotonic()
        daemon = Gapwatch(folder / "daemon", {"kafka": broker, "models": {"loans": model}})
        stream = ["--predictions=60000", "--per-second=50", "--label-delay=5s", "--fault=tpr-drop"]
        assert main(["simulate", f"--config={daemon.config_file}", *stream]) == 0
        stack.enter_context(daemon)
        webhook = stack.enter_context(Webhook())
        alertmanager = stack.enter_context(Alertmanager(folder / "am", config=example_routing(webhook)))
        jobs = [
            {"job_name": name, "static_configs": [{"targets": [target.address]}]}
            for name, target in (("trial", demo), ("risk-models", daemon))
        ]
        config = {"scrape_configs": jobs}
        server = EagerPrometheus(folder / "prom", [], [RULES_FILE], alertmanager, "2s", config)
        stack.enter_context(server)
        yield SimpleNamespace(
            demo=demo,
            began=began,
            daemon=daemon,
            webhook=webhook,
            alertmanager=alertmanager,
            prometheus=server,
        )


def test_the_demo_serves_every_named_metric_within_two_minutes(chain):
    wanted = {name for name in named_metrics() if not re.match(r"gapwatch_(kafka|cluster)_", name)}
    while missing := wanted - set(re.findall(r"^\w+", chain.demo.get("/metrics"), re.MULTILINE)):
        assert time.monotonic() < chain.began + 120, missing
        time.sleep(1)
    on_kafka = {name for name in named_metrics() if name.startswith("gapwatch_kafka_")}
    chain.daemon.wait_for(lambda metrics: on_kafka <= set(re.findall(r"^\w+", metrics.text, re.MULTILINE)))


def chosen_values(server, dashboard):
    """What Grafana would choose for each variable, but the demo's model. None while one has no options."""
    values = {"__rate_interval": "1m"}
    for each in variables(dashboard):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(each["query"], values)).groups()
        options = server.get(f"/api/v1/label/{label}/values", **{"match[]": selector})["data"]
        default = DEMO_MODEL if label == "model" else each.get("current", {}).get("value")
        if not options or default not in (None, "$__all", *options):
            return None
        values[each["name"]] = (
            each.get("allValue", "|".join(options)) if default == "$__all" else default or options[0]
        )
    return values


@pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)
def test_every_variable_panel_and_annotation_returns_data(chain, dashboard):
    values = wait_until(
        lambda: chosen_values(chain.prometheus, dashboard), 60, 1, "options for every variable"
    )
    empty = [each for each in queries(dashboard) if each[0] not in CLUSTER_PANELS]
    deadline = time.monotonic() + 60
    while empty := [
        (where, expr)
        for where, expr in empty
        if not any(each["value"][1] != "NaN" for each in chain.prometheus.query(filled(expr, values)))
    ]:
        assert time.monotonic() < deadline, empty
        time.sleep(1)


def gap_alerts(alerts):
    wanted = {"alertname": "GapwatchFairnessGap", "model": "loans"}
    return [alert for alert in alerts if wanted.items() <= alert["labels"].items()]


def test_the_webhook_is_told_the_group_and_the_alert_outlives_the_monitor(chain):
    """It kills the daemon, so it comes after the tests that need one."""
    alert, *_ = wait_until(lambda: gap_alerts(chain.webhook.alerts()), 120)
    assert {"group": "asian", "subject": "tpr", "team": "risk"}.items() <= alert["labels"].items()
    assert not {"job", "instance", "message"} & set(alert["labels"])
    assert alert["annotations"]["description"].startswith("loans: The true positive rate of race=asian is ")
    assert alert in chain.webhook.alerts(
        {"page": "/pager", "ticket": "/tickets"}[alert["labels"]["severity"]]
    )
    wait_until(lambda: chain.webhook.alerts("/dead-mans-switch"), 60)

    [before] = gap_alerts(chain.prometheus.alerts())
    chain.daemon.kill()
    wait_until(
        lambda: chain.prometheus.query('count_over_time(ALERTS{alertname="GapwatchDown"}[1m]) > 2'), 60, 1
    )
    assert gap_alerts(chain.prometheus.alerts()) == [before]
    [group] = chain.prometheus.get("/api/v1/rules")["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}


def test_a_cause_mutes_its_symptoms_and_info_reaches_no_one(chain):
    def alert(name, severity="page", about="monitor", model="x"):
        return {
            "labels": {"alertname": f"Gapwatch{name}", "severity": severity, "about": about, "model": model}
        }

    alerts = [
        alert("KafkaUnreachable"),
        alert("LagGrowing"),
        alert("LagGrowing", model="y"),
        alert("FairnessGap", about="model"),
        *(alert(name, model="z") for name in ("ShardMissing", "LagGrowing", "StillRetallying")),
        alert("StillCatchingUp", "ticket", model="z"),
        alert("InsufficientData", "info", "model"),
    ]
    url, body = f"{chain.alertmanager.url}/api/v2/alerts", json.dumps(alerts).encode()
    urllib.request.urlopen(
        urllib.request.Request(url, body, {"Content-Type": "application/json"}), timeout=10
    ).close()

    def told(path):
        labels = [each["labels"] for each in chain.webhook.alerts(path)]
        return {(each["alertname"], each["model"]) for each in labels if each.get("model") in ("x", "y", "z")}

    wait_until(lambda: len(told("/pager")) >= 4 and told("/no-one"))
    assert told("/pager") == {
        ("GapwatchKafkaUnreachable", "x"),
        ("GapwatchLagGrowing", "y"),
        ("GapwatchFairnessGap", "x"),
        ("GapwatchShardMissing", "z"),
    }
    assert not told("/tickets")
