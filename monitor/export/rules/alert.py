"""An alert, and what all alerts share: routing labels, a runbook, and staying on while gapwatch is away."""

from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from monitor.export.rules.records import BEHIND, CURRENT, MODELS, ROUTING, SERVED, WORKER


@dataclass(frozen=True)
class Alert:
    name: str
    summary: str
    description: str
    expr: str
    labels: dict[str, str] = field(default_factory=dict)
    timing: dict[str, str] = field(default_factory=dict)

    def rule(self, runbooks: str) -> dict[str, Any]:
        annotations = {
            "summary": self.summary,
            "description": self.description,
            "runbook_url": f"{runbooks}#{self.name.lower()}",
        }
        rule = {"alert": self.name, "expr": self.expr, **self.timing}
        return rule | {"labels": self.labels, "annotations": annotations}


def routed(expr: str) -> str:
    return f"{expr}\n* on (model) group_left ({ROUTING}) {MODELS}\n"


def failure(
    name: str,
    severity: str,
    summary: str,
    description: str,
    condition: str,
    *,
    wait: str,
    by: tuple[str, ...] = (),
    needs_current: bool = False,
    adds_up: bool = False,
    even_behind: bool = False,
) -> Alert:
    """An alert per model, and per label of `by`, for which `condition` holds on any instance.

    A cluster's worker that is behind the others has no say, unless `even_behind`. The value is the highest
    of any instance or, if it `adds_up`, the sum of a cluster's workers.

    Once firing, it stays so while the condition cannot be checked: while nothing serves the model or, with
    `needs_current`, while the model is in a backlog.
    """
    identity = ", ".join(("model", *by))
    if not even_behind:
        condition = f"({condition})\nunless on (job, instance) {BEHIND}"
    condition = indent(condition, "  ")
    found = f"max by ({identity}) (\n{condition}\n)"
    if adds_up:
        found = f"(sum by ({identity}) (\n{condition}\n  and on (job, instance) {WORKER}\n) or {found})"
    if needs_current:
        found = f"({found} and on (model) {CURRENT})"
    witness = CURRENT if needs_current else SERVED
    held = f"({firing(name)} and on (model) {MODELS} unless on (model) {witness})"
    unchecked = "gapwatch is down or catching up, so this could not be checked again."
    return Alert(
        name,
        summary,
        "{{ $labels.model }}: {{ if $labels.alertstate }}"
        + unchecked
        + "{{ else }}"
        + description
        + "{{ end }}",
        f"{routed(found)}or on ({identity}) {held}\n",
        # An empty label is dropped.
        {"severity": severity, "about": "monitor", "alertstate": ""},
        {"for": wait, "keep_firing_for": "5m"},
    )


def firing(name: str) -> str:
    return f'ALERTS{{alertname="{name}", alertstate="firing"}}'
