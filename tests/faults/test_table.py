import re

from tests.services.process import ROOT


def test_the_table_of_faults_names_only_alerts_that_exist():
    named = set(re.findall(r"`(Gapwatch\w+)`", (ROOT / "docs/faults.md").read_text()))
    rules = set(re.findall(r"alert: (\w+)", (ROOT / "config/prometheus/alerts.yml").read_text()))
    assert named
    assert named <= rules
