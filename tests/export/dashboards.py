"""The committed dashboards, and their queries."""

import json
import re

from tests.services.process import ROOT

DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in sorted(ROOT.glob("grafana/dashboards/*.json"))
}
RULES_FILE = ROOT / "config/prometheus/alerts.yml"
_TITLES = [panel["title"] for panel in DASHBOARDS["pipeline"]["panels"]]
CLUSTER_PANELS = _TITLES[_TITLES.index("The cluster, if there is one") + 1 :]


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def variables(dashboard):
    return [each for each in dashboard["templating"]["list"] if each["type"] == "query"]


def queries(dashboard):
    """(where, PromQL) for each panel and annotation."""
    found = [(panel["title"], target["expr"]) for panel in panels(dashboard) for target in panel["targets"]]
    return found + [(each["name"], each["expr"]) for each in dashboard["annotations"]["list"]]


def filled(text, values):
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)


def named_metrics():
    """The served metrics that a rule or a dashboard names."""
    texts = [RULES_FILE.read_text()]
    for dashboard in DASHBOARDS.values():
        texts += [expr for _, expr in queries(dashboard)] + [each["query"] for each in variables(dashboard)]
    return set(re.findall(r"\bgapwatch_\w+", "\n".join(texts)))
