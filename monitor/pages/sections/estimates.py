"""Gaps as the calibrated scores predict them, before any label has come."""

from monitor.pages.blocks import Block, Section
from monitor.pages.sections.gaps import panels
from monitor.pages.view import View

KIND = "estimated_fairness_gap"


def section(view: View) -> Section:
    estimated = view.choices("estimated_gap", "rate")
    rates = [rate for rate in view.judged if rate in estimated] or estimated[:2]
    blocks: list[Block] = [*panels(view, "estimated_gap", "estimated_rate", KIND, rates)]
    drifted = [view.name(position) for position in view.about("concept_drift")]
    # Where most labels are in, the measured gaps say it better.
    measured = view.values("label_coverage_ratio")[0] > 0.5 and all(map(view.measures, rates))
    for block in blocks:
        block.title = f"Estimated {block.title[0].lower()}{block.title[1:]}"
        block.folded |= bool(measured and not view.about(KIND))
        if drifted:
            block.note, block.doubted = "Not to be trusted", True
    return Section(
        "estimates",
        "Gaps estimated without labels",
        "From this span's scores, calibrated on the labelled reference. They assume that a score still means "
        "what it did there; only labels can show that it does not. The 95% intervals include the "
        "calibration's own error.",
        blocks,
        f"These estimates are not to be trusted: labels show that the scores have changed their meaning for "
        f"{', '.join(drifted).replace('Everyone', 'everyone')}."
        if drifted and blocks
        else "",
    )
