"""In a report: traffic, gaps and drift over time."""

from collections.abc import Iterable

import numpy as np

from monitor.pages.blocks import Block, Curve, Estimate, Section
from monitor.pages.capture import DRIFT_KINDS
from monitor.pages.findings import Told, time_of
from monitor.pages.view import View, rate_name, rate_units
from monitor.times import spell

SHOWN, MOST = 9, 60


def section(view: View) -> Section | None:
    if len(view.steps) < 2:
        return None
    starts, steps = zip(*view.steps, strict=True)
    times = [float(start) for start in starts]
    curves = sorted([*_gaps(view, times), *_drift(view, times)], key=lambda curve: not curve.finding)
    width = starts[1] - starts[0]
    # A step that the span covers only in part would look like a fall in traffic.
    sizes = [Estimate(float(step.sizes[0]) if step.covered > 0.95 else np.nan) for step in steps]
    blocks: list[Block] = [Curve(times, sizes, "count", title="Predictions"), *curves[:MOST]]
    for block in blocks[SHOWN:]:
        block.folded = True
    return Section(
        "timeline",
        "Over time",
        f"Each point covers {spell(width)} from its time on. The ribbon is the 95% interval and the shaded "
        "band the tolerance. A bar along the top marks an open finding.",
        blocks,
    )


def _gaps(view: View, times: list[float]) -> Iterable[Curve]:
    for rate in view.compared():
        flagged = view.about("fairness_gap", subject=rate)
        gaps = [step.estimates("gap", rate=rate) for _, step in view.steps]
        tolerances = [step.tolerance(rate) for _, step in view.steps]
        for i in dict.fromkeys([*flagged, *view.listed()[0]]):
            if any(each[i].value == each[i].value for each in gaps):
                yield Curve(
                    times,
                    [each[i] for each in gaps],
                    rate_units(rate)[1],
                    tolerance=[each[i] for each in tolerances],
                    marked=_open(view, flagged.get(i, ())),
                    title=view.name(i),
                    note=f"Gap in {rate_name(rate)}",
                    finding=i in flagged,
                )


def _drift(view: View, times: list[float]) -> Iterable[Curve]:
    for column in view.choices("drift", "column"):
        flagged = view.about(*DRIFT_KINDS, subject=column)
        if positions := [*flagged, *([0] if column == "score" and 0 not in flagged else ())]:
            psi = np.array([step.values("drift", column=column, statistic="psi") for _, step in view.steps])
            for i in (i for i in positions if not np.isnan(psi[:, i]).all()):
                yield Curve(
                    times,
                    [Estimate(value) for value in psi[:, i].tolist()],
                    "number",
                    tolerance=[(0, view.config.drift.tolerance)] * len(times),
                    marked=_open(view, flagged.get(i, ())),
                    title=view.name(i),
                    note=f"PSI of {column}",
                    finding=i in flagged,
                )


def _open(view: View, findings: Iterable[Told]) -> list[tuple[float, float]]:
    return [(time_of(each.opened), time_of(each.closed) if each.closed else view.time) for each in findings]
