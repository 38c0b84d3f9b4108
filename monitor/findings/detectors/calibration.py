"""`fairness_gap` in calibration: the same score should mean the same chance in a group as in its baseline.

A group's share of positives is compared with the one that its baseline has at the same scores. Errors at high
and low scores could cancel, so each decision is taken by itself, and the worse one counts.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.findings.criteria import Tolerances, portion
from monitor.findings.disparity import scan_gaps
from monitor.findings.evidence import compare_proportions, discounted
from monitor.findings.finding import Claim
from monitor.findings.look import SLOW, Look
from monitor.findings.maturity import settled
from monitor.findings.scan import Spot, rule
from monitor.findings.wording import Contrast, percent
from monitor.stats.estimates import curves, labelled_scores
from monitor.stats.rates import Proportions, of_baseline
from monitor.stats.visibility import DECISIONS

SUBJECTS = ["calibration"]


def detect(look: Look) -> Iterator[Claim]:
    if "calibration" not in look.config.fairness.criteria or "labelled_scores" not in look.tallies.sheets:
        yield from rule(look, "fairness_gap", {})
        return
    if not look.first_in(SLOW):
        return
    spans, usable = settled(look)
    if not len(spans):
        return
    (positives, total, size), found = labelled_scores(spans), curves(spans)
    chance, variance, own = (
        of_baseline(each, spans.baselines) for each in (found.chance, found.variance, found.own[..., None])
    )

    def summed(cells: Floats) -> Floats:
        return np.asarray(cells.reshape(*cells.shape[:-1], 2, -1).sum(axis=-1))

    rows, weight = summed(size) * usable * (own == 1), summed(total)
    both = (
        Proportions(np.nan_to_num(ratio(summed(positives), weight)) * rows, rows),
        Proportions.as_sure_as(
            ratio(summed(total * chance), weight), ratio(summed(total**2 * variance), weight**2)
        ),
    )
    factor = look.dependence(spans, "outcomes")
    tolerances = Tolerances(look, spans.slices.slices[: rows.shape[1]], SUBJECTS)
    worse = np.nan_to_num(compare_proportions(*both, tolerances).surprise).argmax(axis=-1, keepdims=True)
    ours, theirs = (Proportions(*(np.take_along_axis(side, worse, -1) for side in each)) for each in both)
    # Count the outcome that the group has too many of, or the gap would change sign with the decision.
    fewer = ratio(*ours) < ratio(*theirs)
    ours, theirs = (Proportions(np.where(fewer, total - hits, hits), total) for hits, total in (ours, theirs))
    evidence = compare_proportions(discounted(ours, factor), discounted(theirs, factor), tolerances)

    def tell(spot: Spot) -> tuple[str, Contrast]:
        now = Contrast(spot, ours, theirs, factor, factor)
        opening = (
            f"Among {DECISIONS[worse[spot.at]]} decisions, {now.ours} of {spot.who} turn out "
            f"{DECISIONS[1 - fewer[spot.at]]}, against {percent(now.their_value)} at the same scores"
        )
        return opening, now

    share = portion(look.config, SUBJECTS) / 2
    yield from scan_gaps(
        look, spans, "fairness_gap", SUBJECTS, evidence, tolerances.accepted, tell, portion=share
    )
