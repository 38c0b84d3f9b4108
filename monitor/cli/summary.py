"""A view for the terminal: a few tables, and last of all the findings, so that they stay on the screen."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from monitor.cli.terminal import paragraph, say, table
from monitor.pages.blocks import Estimate, Unit
from monitor.pages.findings import Told, alarms
from monitor.pages.numbers import UNDEFINED, decimals_for, written
from monitor.pages.render import moment
from monitor.pages.sections.drift import furthest
from monitor.pages.status import counted
from monitor.pages.view import View, rate_units, short_name
from monitor.stats.rates import RATES

# Those that fit a narrow terminal.
USUAL_RATES = ("selection", "tpr", "fpr", "ppv", "accuracy")
MOST_GAPS, MOST_DRIFTED, MOST_FINDINGS, MOST_RELATED, MOST_UNJUDGED = 2, 5, 20, 8, 5


def show(view: View, *, intersections: bool) -> None:
    positions = [0, *view.listed(most=10**6)[0], *(view.listed(crossed=True, most=10**6)[0] * intersections)]
    scope = f", last {view.window}" if view.time else ""

    def by_group(title: str, columns: dict[str, list[str]], rows: Sequence[int] = positions) -> None:
        cells = ([*view.slices.labels[i].values(), *(it[i] for it in columns.values())] for i in rows)
        table(title, ["Attribute", "Group", *columns], cells, left=2)

    outcomes = [it for it in ("tp", "fp", "tn", "fn") if it in view.choices("confusion", "outcome")]
    counts = {"Rows": view.sizes} | {it.upper(): view.values("confusion", outcome=it) for it in outcomes}
    by_group(f"Counts{scope}", {name: [_plain(n, "count") for n in it] for name, it in counts.items()})
    known = [it for it in view.choices("rate", "rate") if not np.isnan(view.values("rate", rate=it)).all()]
    by_class: dict[str, dict[str, list[str]]] = {}
    for rate in known:
        base, _, of_class = rate.partition(":")
        if base in USUAL_RATES or base not in RATES:
            cells = [_plain(value, rate_units(rate)[0]) for value in view.values("rate", rate=rate)]
            by_class.setdefault(of_class, {})[short_name(base)] = cells
    for of_class, columns in by_class.items():
        by_group("Rates" + f" for {of_class}" * bool(of_class) + scope, columns)
    # Two gaps with their intervals are as wide as a terminal.
    compared = [it for it in view.judged if it in known] or known[:1]
    baselines = set(view.baselines.tolist())
    for start in range(0, len(compared), MOST_GAPS):
        gaps = {it: view.estimates("gap", rate=it) for it in compared[start : start + MOST_GAPS]}
        if all(isnan(gap.value) for each in gaps.values() for gap in each):
            continue
        columns = {}
        for rate, each in gaps.items():
            decimals = decimals_for(each[i] for i in positions)
            columns[short_name(rate)] = [
                "baseline" if i in baselines else _gap(gap, rate_units(rate)[1], decimals)
                for i, gap in enumerate(each)
            ]
        points = " in points," * (rate_units(compared[start])[1] == "points")
        by_group(f"Gaps to the baseline{scope},{points} with 95% intervals", columns, positions[1:])
    if view.total("reference_ready"):
        _drift(view, scope)
    _findings(view)


def _drift(view: View, scope: str) -> None:
    rows = []
    for column in view.choices("drift", "column"):
        psi = view.values("drift", column=column, statistic="psi")
        if (at := furthest(view, psi)) is not None:
            rows.append((-psi[at], [column, view.name(at), *(_plain(psi[i], "number") for i in (at, 0))]))
    if rows:
        header = ["Column", "Furthest group", "Its PSI", "Everyone's"]
        table(f"Largest drift{scope}", header, [row for _, row in sorted(rows)[:MOST_DRIFTED]], left=2)


def _findings(view: View) -> None:
    raised = alarms(view.findings)
    unjudged = [each for each in view.findings if not each.is_alarm and not each.closed]
    if unjudged:
        say(f"Cannot be judged: {len(unjudged)}", "bold")
        for each in unjudged[:MOST_UNJUDGED]:
            paragraph(each.message)
        _rest(unjudged, MOST_UNJUDGED)
        say()
    if learning := bool(view.time) and not view.total("reference_ready"):
        paragraph(
            "Drift was not judged: the stream ended while the reference was still being learnt from it. "
            "Give `reference.path`, or a shorter `reference.span`.",
            "yellow",
        )
        say()
    if not raised:
        verdict = "No findings in what could be judged." if unjudged or learning else "No findings."
        say(verdict, "bold")
        return
    say(counted(len(raised), "finding"), "bold")
    for each in raised[:MOST_FINDINGS]:
        paragraph(f"{each.kind}: {each.sentence}", "" if each.closed else "red")
        for line in _remarks(each, timed=bool(view.time)):
            paragraph(line, "dim", indent=4)
    _rest(raised, MOST_FINDINGS)


def _remarks(finding: Told, *, timed: bool) -> list[str]:
    lines = [f"Likely cause: {cause}." for cause in finding.causes]
    if timed:
        end = f"closed {moment(finding.closed)}, as {finding.reason}" if finding.closed else "still open"
        lines.append(f"Opened {moment(finding.opened)}; {end}.")
    related = list(dict.fromkeys(f"Related: {each.title}." for each in finding.followers))
    lines += related[:MOST_RELATED]
    if related[MOST_RELATED:]:
        lines.append(f"And {len(related) - MOST_RELATED} more.")
    return lines


def _rest(findings: Sequence[Told], shown: int) -> None:
    if len(findings) > shown:
        paragraph(f"And {len(findings) - shown} more, which --report and --findings list.", "dim")


def _plain(value: float, unit: Unit, decimals: int = 1) -> str:
    """With a minus that other programs read."""
    return written(float(value), unit, decimals).replace("−", "-")


def _gap(gap: Estimate, unit: Unit, decimals: int) -> str:
    if isnan(gap.value):
        return UNDEFINED
    value, lower, upper = (_plain(it, unit, decimals) for it in (gap.value, gap.lower, gap.upper))
    return value if isnan(gap.lower) else f"{value} ({lower} to {upper})"
