"""`prediction_drift` of the decision. It needs no labels, so it watches groups while no criterion can."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.findings.change import Change
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, scan
from monitor.findings.wording import rate_name
from monitor.stats.rates import by_class, proportions

# A rare decision has drifted when it becomes this many times as common, or as rare, however small the PSI.
FACTOR = 2


def detect(look: Look) -> Iterator[Claim]:
    spans = look.reference_spans
    if not len(spans):
        return
    rates = by_class(look.config, ["selection"])
    ours, theirs = (proportions(reading, rates) for reading in (spans, spans.reference))
    change = Change(look, spans, "decisions", ours, theirs)

    def limits(share: Floats) -> tuple[Floats, Floats]:
        usual = np.sqrt(look.config.drift.tolerance * share * (1 - share))
        # A group may move with everyone else. Moving alone, it is held to the fairness tolerance.
        sides = change.ours, change.theirs
        others = [ratio(hits[..., :1, :] - hits, total[..., :1, :] - total) for hits, total in sides]
        usual = np.fmin(usual, look.config.fairness.tolerance + np.abs(others[0] - others[1]))
        fall = np.minimum(share * (1 - 1 / FACTOR), (1 - share) * (FACTOR - 1))
        rise = np.minimum(share * (FACTOR - 1), (1 - share) * (1 - 1 / FACTOR))
        return np.minimum(usual, fall), np.minimum(usual, rise)

    def describe(spot: Spot) -> Facts:
        return change.facts(
            spot,
            f"The {rate_name(rates[spot.at[2]])} of {spot.who}",
            page=spot.at_least > 2 * spot.pick(spot.effect.limit),
        )

    evidence = change.evidence(limits, lambda: change.habit(look.habit(spans, "decisions")))
    yield from scan(
        look, spans, "prediction_drift", by_class(look.config, ["prediction"]), evidence, describe
    )
