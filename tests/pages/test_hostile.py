"""Users' text stays text, from a real broker or a file to the browser."""

import json
import time

import pytest

from monitor.cli import main
from tests.daemon.process import Gapwatch
from tests.pages.site import HOSTILE_SHOWN, hostile_events, overflows, visit
from tests.services import wait_until


def check(page, address):
    text = visit(page, address)
    findings = " ".join(page.locator(".finding").all_inner_texts())
    for name in HOSTILE_SHOWN:
        assert name in page.inner_text("#gaps")
        assert name in findings
    assert "\u202e" not in text
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert overflows(page) == []


def test_on_the_status_page_and_in_a_report_while_the_daemon_runs(kafka, page, tmp_path):
    topic = kafka.create_topic()
    # Findings are judged as event time passes, so the events are two hours old.
    then = int(time.time()) - 7200
    events = [json.dumps(event | {"timestamp": then}).encode() for event in hostile_events()]
    kafka.produce(topic, events, timestamp_ms=then * 1000)
    model = {
        "topics": {"predictions": topic},
        "groups": ["g", "h"],
        "features": {"f": {"type": "categorical"}},
        "reference": {"first": 1000},
    }
    config = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": {"m": model}}
    with Gapwatch(tmp_path, config) as daemon:
        daemon.wait_for_events(4000)
        daemon.wait_for(lambda metrics: metrics.find("finding", kind="fairness_gap"), 120)
        check(page, f"http://{daemon.address}/")
        assert json.loads(daemon.get("/status.json"))["findings"]
        report = tmp_path / "report.html"
        command = ["report", "--config", str(daemon.config_file), "--out", str(report)]
        wait_until(lambda: main(command) == 0 and "Fairness gap" in report.read_text())
        page.goto("about:blank")
        check(page, report.as_uri())
        assert "4,000 predictions" in page.inner_text(".verdict")
        assert daemon.process.poll() is None


@pytest.mark.parametrize("command", ["audit", "replay"])
def test_in_a_report_on_a_file(command, page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "<b>.jsonl").write_text("".join(json.dumps(event) + "\n" for event in hostile_events()))
    (tmp_path / "c.yaml").write_text("models: {m: {groups: [g, h]}}")
    options = {
        "audit": "<b>.jsonl --label label --score score --group g h --feature f",
        "replay": "--predictions <b>.jsonl --config c.yaml",
    }
    assert main(f"{command} {options[command]} --report r.html".split()) == 0
    assert "\u202e" not in capsys.readouterr().out
    check(page, (tmp_path / "r.html").as_uri())
    assert "<b>.jsonl" in page.inner_text(".verdict")
