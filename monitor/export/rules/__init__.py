"""Prometheus rules: `records` remember, `findings` route verdicts, `failures` watch the daemon."""

import yaml

from monitor.export.rules import failures, findings
from monitor.export.rules.alert import Alert
from monitor.export.rules.records import RECORDS

RUNBOOKS = "docs/runbooks.md"
ALERTS: list[Alert] = [*findings.ALERTS, *failures.ALERTS]

_HEADER = """\
# Written by `gapwatch export`; needs Prometheus 2.42 or later. Each alert is explained in docs/runbooks.md.
# Keep the rules in one group and in this order: the later ones read the earlier ones.
"""


def rules_file(runbooks: str = RUNBOOKS) -> str:
    """`runbooks` is the address of the page of runbooks."""
    records = [{"record": name, "expr": expr} for name, expr in RECORDS.items()]
    group = {"name": "gapwatch", "rules": [*records, *(alert.rule(runbooks) for alert in ALERTS)]}
    return _HEADER + yaml.dump({"groups": [group]}, Dumper=_Dumper, sort_keys=False, width=1000)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
