"""In a report: traffic, gaps and drift over time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from monitor.findings.wording import rate_name
from monitor.pages.blocks import Block, Curve, Estimate, Section
from monitor.pages.capture import DRIFT_KINDS
from monitor.pages.findings import Told, time_of
from monitor.pages.view import View, rate_units
from monitor.times import spell

SHOWN, MOST = 9, 60
ESTIMATED = "estimated_fairness_gap"


def section(view: View) -> Section | None:
    steps = view.steps
    if len(steps) < 2:
        return None
    estimated = [it for it in view.judged if not view.measures(it) or view.about(ESTIMATED, subject=it)]
    curves = [
        *gap_curves(view, steps, "gap", "fairness_gap", view.compared()),
        *gap_curves(view, steps, "estimated_gap", ESTIMATED, estimated),
        *_drift(view),
    ]
    curves.sort(key=lambda curve: not curve.finding)
    # A step that the span covers only in part would look like a fall in traffic.
    sizes = [Estimate(float(step.sizes[0]) if step.covered > 0.95 else np.nan) for step in steps]
    blocks: list[Block] = [Curve(_times(steps), sizes, "count", title="Predictions"), *curves[:MOST]]
    for block in blocks[SHOWN:]:
        block.folded = True
    return Section(
        "timeline",
        "Over time",
        f"Each point covers {spell(steps[1].time - steps[0].time)} from its time on. The ribbon is the 95% "
        "interval and the shaded band the tolerance. A bar along the top marks an open finding.",
        blocks,
    )


def gap_curves(
    view: View, steps: Sequence[View], metric: str, kind: str, rates: list[str]
) -> Iterator[Curve]:
    level = metric.replace("gap", "rate")
    for rate in rates:
        flagged = view.about(kind, subject=rate)
        gaps = [step.estimates(metric, rate=rate) for step in steps]
        tolerances = [step.tolerance(rate, level) for step in steps]
        for i in dict.fromkeys([*flagged, *view.listed()[0]]):
            if any(each[i].value == each[i].value for each in gaps):
                yield Curve(
                    _times(steps),
                    [each[i] for each in gaps],
                    rate_units(rate)[1],
                    tolerance=[each[i] for each in tolerances],
                    marked=_open(view, flagged.get(i, ())) if steps is view.steps else [],
                    title=view.name(i),
                    note=f"{metric.replace('_', ' ').capitalize()} in {rate_name(rate)}",
                    finding=i in flagged,
                    doubted=kind == ESTIMATED and bool(view.about("concept_drift")),
                )


def _drift(view: View) -> Iterator[Curve]:
    for column in view.choices("drift", "column"):
        flagged = view.about(*DRIFT_KINDS, subject=column)
        if positions := [*flagged, *([0] if column == "score" and 0 not in flagged else ())]:
            psi = np.array([step.values("drift", column=column, statistic="psi") for step in view.steps])
            for i in (i for i in positions if not np.isnan(psi[:, i]).all()):
                yield Curve(
                    _times(view.steps),
                    [Estimate(value) for value in psi[:, i].tolist()],
                    "number",
                    tolerance=[(0, view.config.drift.tolerance)] * len(psi),
                    marked=_open(view, flagged.get(i, ())),
                    title=view.name(i),
                    note=f"PSI of {column}",
                    finding=i in flagged,
                )


def _times(steps: Sequence[View]) -> list[float]:
    return [float(step.time) for step in steps]


def _open(view: View, findings: Iterable[Told]) -> list[tuple[float, float]]:
    return [(time_of(each.opened), time_of(each.closed) if each.closed else view.time) for each in findings]
