"""Whether a score of 0.7 comes true seven times in ten, in each group."""

from collections.abc import Iterator

import numpy as np

from monitor.pages.blocks import Block, Column, Curve, Estimate, Section
from monitor.pages.numbers import written
from monitor.pages.view import View

SHOWN = 4
MEASURES = [
    Column("ece", "Expected calibration error", "share"),
    Column("brier", "Brier score", "number"),
    Column("generalized_fpr", "Generalized FPR", "share"),
    Column("generalized_fnr", "Generalized FNR", "share"),
]


def section(shown: View) -> Section:
    view = shown.longest()
    flagged = view.about("concept_drift") | view.about("fairness_gap", subject="calibration")
    blocks: list[Block] = [*_curves(view, list(flagged))]
    for block in blocks[SHOWN:]:
        block.folded = True
    columns = [(column, view.values("calibration", statistic=column.key)) for column in MEASURES]
    return Section(
        "calibration",
        "Calibration",
        "Across, the mean score in each tenth of its range; up, the share that turned out positive. On the "
        "diagonal, scores are true probabilities. A small group strays from it by chance."
        + f" Over the last {view.window}."
        * (view.window != shown.window),
        [*blocks, view.table("Calibration by group", columns, flagged=flagged, folded=True)],
    )


def _curves(view: View, flagged: list[int]) -> Iterator[Curve]:
    """Those with findings first, then everyone's, then those that are furthest off beyond chance."""
    bins = view.choices("reliability_ratio", "bin")
    scores, outcomes = (
        np.array([view.values("reliability_ratio", bin=bin, statistic=side) for bin in bins])
        for side in ("score", "outcome")
    )
    error = view.values("calibration", statistic="ece")
    beyond_chance = np.nan_to_num(error - 1.2 / np.sqrt(np.maximum(view.labelled, 1)), nan=-1)
    groups = sorted(view.listed()[0], key=lambda i: -beyond_chance[i])
    for i in dict.fromkeys([*flagged, 0, *groups] if bins else ()):
        if (known := ~np.isnan(scores[:, i])).any():
            yield Curve(
                scores[known, i].tolist(),
                [Estimate(value) for value in outcomes[known, i].tolist()],
                "share",
                x_unit="share",
                diagonal=True,
                title=view.name(i),
                note=f"Off by {written(float(error[i]), 'share')}",
                finding=i in flagged,
            )
