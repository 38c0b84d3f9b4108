"""What `replay` and `audit` print and write once a model has seen its files."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.catalogue import SLICE_LABELS, Samples
from monitor.cli.terminal import say, table, warn
from monitor.decode.events import REASONS, Events
from monitor.export.exposition import render

if TYPE_CHECKING:
    from monitor.engine.model import Model

RATES = {"selection": "Selected", "tpr": "TPR", "fpr": "FPR", "ppv": "PPV", "accuracy": "Accuracy"}
GAP_RATES = ("selection", "tpr", "fpr")
OUTCOMES = ("tp", "fp", "tn", "fn")
MOST_DRIFTED = 5
UNDEFINED = "–"

# By attribute and group, then by a metric's short name followed by the values of its own labels.
Figures = dict[tuple[str, str], dict[tuple[str, ...], float]]


def warn_of_losses(path: Path, events: Events) -> None:
    for reason, count in events.rejected.most_common():
        warn(f"{path}: set {count:,} of {events.read:,} rows aside. {REASONS.get(reason, reason)}")
    for column, count in events.bad_values.most_common():
        warn(f"{path}: {count:,} values of {column.split(':')[-1]} are unusable, and count as missing.")


def total(samples: Iterable[Samples], name: str, **labels: str) -> int:
    """The sum of a count's series that have these labels."""
    tables = (each for each in samples if each.metric.name == f"gapwatch_{name}")
    return int(sum(value for each in tables for own, value in each if labels.items() <= own.items()))


def warn_of_unknown_classes(samples: Sequence[Samples], remedy: str) -> None:
    for stream in ("predictions", "labels"):
        if count := total(samples, "rejected_events_total", stream=stream, reason="unknown_class"):
            warn(f"Set {count:,} {stream} aside, as they are neither positive nor negative. Check {remedy}.")


def write_metrics(path: Path, samples: Iterable[Samples]) -> None:
    path.write_bytes(render(samples))


def finding_changes(name: str, model: Model) -> list[dict[str, Any]]:
    changes = (entry for entry in model.journal.entries() if entry.get("state") in ("opened", "closed"))
    return [{"model": name} | {key: value for key, value in it.items() if key != "what"} for it in changes]


def write_findings(path: Path, changes: Iterable[Mapping[str, Any]]) -> None:
    path.write_text("".join(json.dumps(change) + "\n" for change in changes))


def show_statistics(samples: Iterable[Samples], window: str, *, intersections: bool) -> None:
    figures = _figures(samples, window)
    figures = {key: values for key, values in figures.items() if intersections or "," not in key[0]}
    scope = "" if window == "all" else f", last {window}"
    counted = [("window_predictions",), *(("confusion", outcome) for outcome in OUTCOMES)]
    counts = ([*key, *(_count(values.get(name)) for name in counted)] for key, values in figures.items())
    table(f"Counts{scope}", ["Attribute", "Group", "Rows", *map(str.upper, OUTCOMES)], counts, left=2)
    rates = ([*key, *(_percent(it.get(("rate", rate))) for rate in RATES)] for key, it in figures.items())
    table(f"Rates{scope}", ["Attribute", "Group", *RATES.values()], rates, left=2)
    gaps = [[*key, *(_gap(values, rate) for rate in GAP_RATES)] for key, values in figures.items()]
    if gaps := [row for row in gaps if set(row[2:]) != {UNDEFINED}]:
        title = f"Gaps to the baseline group{scope}, in points, with 95% intervals"
        table(title, ["Attribute", "Group", *(RATES[rate] for rate in GAP_RATES)], gaps, left=2)
    drift = [
        (psi, name[1], key, values.get(("window_predictions",)))
        for key, values in figures.items()
        for name, psi in values.items()
        if name[0] == "drift" and name[2] == "psi"
    ]
    if drift:
        largest = sorted(drift, key=lambda item: -item[0])[:MOST_DRIFTED]
        rows = ([column, *key, _count(count), f"{psi:.3f}"] for psi, column, key, count in largest)
        table(f"Largest drift{scope}", ["Column", "Attribute", "Group", "Rows", "PSI"], rows, left=3)


def show_findings(changes: Iterable[Mapping[str, Any]]) -> None:
    """Those still open. What could not be judged is no alarm, so it is only counted."""
    latest, closed = {}, 0
    for change in changes:
        latest[tuple(change[key] for key in ("version", "kind", "attribute", "group", "subject"))] = change
        closed += change["state"] == "closed" and change["kind"] != "insufficient_data"
    still_open = [change for change in latest.values() if change["state"] == "opened"]
    alarms = [change for change in still_open if change["kind"] != "insufficient_data"]
    say("Open findings" if alarms else "No open findings.", "bold")
    for change in alarms:
        say(f"  {change['kind']}: {change['message']}", "dim" if change.get("follows") else "red")
    if closed:
        say(f"Opened and closed again: {closed}. --findings lists them.")
    if unjudged := len(still_open) - len(alarms):
        say(f"Too little data to judge: {unjudged}. --findings says where.")


def _figures(samples: Iterable[Samples], window: str) -> Figures:
    wanted = {"window_predictions", "confusion", "rate", "gap", "gap_lower", "gap_upper", "drift"}
    figures: Figures = defaultdict(dict)
    for each in samples:
        name = each.metric.name.removeprefix("gapwatch_")
        for labels, value in each if name in wanted else ():
            if (labels["version"], labels["window"]) == ("all", window):
                own = (labels[label] for label in each.metric.labels[len(SLICE_LABELS) :])
                figures[labels["attribute"], labels["group"]][name, *own] = value
    return figures


def _count(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:,.0f}"


def _percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


def _gap(values: Mapping[tuple[str, ...], float], rate: str) -> str:
    gap, lower, upper = (values.get((name, rate)) for name in ("gap", "gap_lower", "gap_upper"))
    if gap is None or lower is None or upper is None:
        return UNDEFINED
    return f"{100 * gap:+.1f} ({100 * lower:+.1f} to {100 * upper:+.1f})"
