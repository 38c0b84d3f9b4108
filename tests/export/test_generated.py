"""The generated files: current, complete, and in keeping with Grafana's dashboard-linter."""

import re

import pytest
import yaml

from monitor.cli import main
from monitor.export.metrics import all_metrics
from monitor.export.rules import ALERTS, failures, rules_file
from scripts.generate import generated
from tests.export.dashboards import DASHBOARDS, named_metrics, panels, queries, variables
from tests.services.process import ROOT

RUNBOOKS = (ROOT / "docs/runbooks.md").read_text()
NAMES = [alert.name for alert in ALERTS]
each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)


def test_the_committed_files_are_what_the_code_generates():
    files = generated()
    stale = [name for name, text in files.items() if (ROOT / name).read_text() != text]
    assert not stale, "run `make generate`"
    assert {f"grafana/dashboards/{name}.json" for name in DASHBOARDS} <= set(files)


def test_rules_dashboards_and_runbooks_name_only_metrics_in_the_catalogue():
    assert named_metrics() | set(re.findall(r"\bgapwatch_\w+", RUNBOOKS)) <= set(all_metrics())


def test_every_alert_has_a_whole_runbook():
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", RUNBOOKS, re.MULTILINE | re.DOTALL))
    assert set(NAMES) - set(sections) == set()
    for name, text in sections.items():
        parts = re.findall(r"^\*\*(\w+)\.\*\*\s\S", text, re.MULTILINE)
        assert parts == ["Meaning", "Impact", "Diagnosis", "Mitigation"], name


def test_the_manual_lists_each_failure_alert_with_its_severity_and_wait():
    text = (ROOT / "docs/alerts.md").read_text()
    listed = re.findall(r"^\| `(Gapwatch\w+)` \| (\w+).*\|.*\| ?(\w*) \|$", text, re.MULTILINE)
    assert [(name, severity, wait or "0m") for name, severity, wait in listed] == [
        (
            alert.name,
            re.search("page|ticket|none", alert.labels["severity"])[0],
            alert.timing.get("for", "0m"),
        )
        for alert in failures.ALERTS
    ]


def test_the_alertmanager_example_names_only_real_alerts():
    assert set(re.findall(r"Gapwatch\w+", (ROOT / "config/prometheus/alertmanager.yml").read_text())) <= set(
        NAMES
    )


def test_export_links_the_runbooks_where_it_is_told(tmp_path):
    assert main(["export", str(tmp_path / "new"), "--runbook-url", "https://wiki.example.org/r?a=b"]) == 0
    [group] = yaml.safe_load((tmp_path / "new/alerts.yml").read_text())["groups"]
    links = {rule["annotations"]["runbook_url"] for rule in group["rules"] if "alert" in rule}
    assert links == {f"https://wiki.example.org/r?a=b#{name.lower()}" for name in NAMES}
    assert {path.stem for path in (tmp_path / "new/dashboards").iterdir()} == set(DASHBOARDS)
    assert "://" not in rules_file()


def test_export_refuses_a_template_and_a_place_that_is_a_file(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["export", str(tmp_path), "--runbook-url", "{{ x"])
    (tmp_path / "file").touch()
    assert main(["export", str(tmp_path / "file")]) == 2
    assert "cannot write" in capsys.readouterr().err


def test_a_routing_label_that_the_rules_cannot_carry_is_refused(tmp_path, capsys):
    model = {"groups": ["sex"], "findings": {"routing": {"severity": "low"}}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": {"m": model}}))
    assert main(["validate", "--config", str(tmp_path / "config.yaml")]) == 2
    assert re.search(r"routing\.severity: .*team", capsys.readouterr().err)


@each_dashboard
def test_variables_are_templated_and_reload_with_the_time(dashboard):
    assert dashboard["editable"] is False
    source = dashboard["templating"]["list"][0]
    assert (source["name"], source["type"], source["query"]) == ("datasource", "datasource", "prometheus")
    for each in variables(dashboard):
        assert (each["refresh"], each["datasource"]["uid"]) == (2, "${datasource}")
    targets = [(each["name"], each["multi"], each["allValue"]) for each in variables(dashboard)[:2]]
    assert targets == [("job", True, ".+"), ("instance", True, ".+")]
    assert dashboard["links"][0]["tags"] == dashboard["tags"]


@each_dashboard
def test_panels_explain_themselves_and_do_not_overlap(dashboard):
    for panel in panels(dashboard):
        assert all((panel["title"], panel["description"], panel["fieldConfig"]["defaults"]["unit"]))
        assert {each["datasource"]["uid"] for each in (panel, *panel["targets"])} == {"${datasource}"}
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0
    cells = [
        (at["x"] + x, at["y"] + y)
        for at in (panel["gridPos"] for panel in dashboard["panels"])
        for x in range(at["w"])
        for y in range(at["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(cells)[0] < 24


@each_dashboard
def test_queries_follow_job_and_instance_and_take_rates_of_counters(dashboard):
    for where, expr in queries(dashboard):
        assert not re.search(r'\bgapwatch_\w+\b(?!\{job=~"\$job", instance=~"\$instance")', expr), where
        assert not re.search(r"(?<!rate\()(?<!increase\()\bgapwatch_\w+_total\b", expr), where
        assert set(re.findall(r"\}\[(.*?)\]", expr)) <= {"$__rate_interval"}, where
