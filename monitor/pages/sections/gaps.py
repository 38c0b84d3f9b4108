"""Each group's gap to its baseline, against the tolerance."""

from collections.abc import Iterator

import numpy as np

from monitor.findings.wording import rate_name
from monitor.pages.blocks import Block, GapRow, Gaps, Section
from monitor.pages.view import View, rate_units, short_name

MOST_RATES = 6


def section(view: View) -> Section:
    blocks: list[Block] = [*panels(view, "gap", "rate", "fairness_gap", view.compared())]
    blocks.sort(key=lambda block: "intersection" in block.title)
    return Section(
        "gaps",
        "Gaps between groups",
        "Each group against its baseline, with the 95% interval. The shaded band is the tolerance. A finding "
        "needs stronger evidence than one interval outside it"
        + (", and may rest on another span." if view.time else "."),
        blocks,
        unmeasured(view),
    )


def unmeasured(view: View) -> str:
    """Why some of the criteria's rates have no gaps."""
    missing = [rate for rate in view.judged if not view.measures(rate)]
    names = " and ".join(dict.fromkeys(rate_name(rate.partition(":")[0]) for rate in missing))
    if view.about("selective_labels"):
        known = view.choices("rate", "rate")
        hidden = [short_name(rate) for rate in known if np.isnan(view.values("rate", rate=rate)[0])]
        if hidden:
            return (
                f"These rates cannot be known, and are left out: {', '.join(hidden)}. The labels tell only "
                "one side, such as the loans that were approved; rates from them would be wrong."
            )
    if not missing or view.sizes[0] == view.labelled[0] == 0:
        return ""
    why = "no labels came in it" if view.labelled[0] == 0 else "there is nothing to compare"
    return f"Gaps in {names} cannot be measured in this span: {why}."


def panels(view: View, gap: str, level: str, kind: str, rates: list[str]) -> Iterator[Gaps]:
    """A panel of groups for each rate, and a folded one of intersections. `gap` and `level` are metrics."""
    baselines = set(view.baselines.tolist())
    rates = sorted(rates, key=lambda rate: not view.about(kind, subject=rate))
    for rank, rate in enumerate(rates):
        gaps, levels = view.estimates(gap, rate=rate), view.values(level, rate=rate).tolist()
        tolerance, flagged = view.tolerance(rate, level), view.about(kind, subject=rate)
        # It tells of a group's size, so it is withheld with the rate.
        detectable = np.where(np.isnan(levels), np.nan, view.values(f"detectable_{gap}", rate=rate)).tolist()
        for crossed in (False, True):
            positions, left_out = view.listed(crossed=crossed, first=flagged)
            if all(np.isnan(gaps[i].value) for i in positions):
                continue
            rows = [
                GapRow(
                    **view.slices.labels[i],
                    name=", ".join(view.slices.slices[i].groups),
                    baseline=i in baselines,
                    rate=levels[i],
                    gap=gaps[i],
                    tolerance=tolerance[i],
                    detectable=detectable[i],
                    finding=i in flagged,
                )
                for i in positions
            ]
            name, finding = rate_name(rate), any(row.finding for row in rows)
            yield Gaps(
                rate,
                rate_units(rate)[1],
                rows,
                title=name[0].upper() + name[1:] + (", by intersection" if crossed else ""),
                note="" if rate in view.judged else "No criterion compares this rate.",
                finding=finding,
                folded=(crossed or rank >= MOST_RATES) and not finding,
                left_out=left_out,
            )
