"""Numbers as they appear in a finding's sentence."""

from typing import Any

from monitor.findings.scan import Spot
from monitor.stats.intervals import newcombe, wilson
from monitor.stats.rates import Proportions

RATE_NAMES = {
    "selection": "selection rate",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "ppv": "precision (PPV)",
    "npv": "negative predictive value",
    "accuracy": "accuracy",
    "prevalence": "prevalence",
}


def percent(share: float) -> str:
    """
    >>> percent(0.4485), percent(0.0052)
    ('44.9%', '0.52%')
    """
    return f"{share:.2%}" if 0 < share < 0.02 else f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+.2f}" if abs(difference) < 0.02 else f"{100 * difference:+.1f}"


class Contrast:
    """Two proportions at a spot, in words and as evidence. The interval allows for dependent rows."""

    def __init__(self, spot: Spot, ours: Proportions, theirs: Proportions, *dependence: Any) -> None:
        self.hits, self.total, self.their_hits, self.their_total = map(spot.pick, (*ours, *theirs))
        our_factor, their_factor = map(spot.pick, dependence)
        self.interval = (
            wilson(self.hits / our_factor, self.total / our_factor),
            wilson(self.their_hits / their_factor, self.their_total / their_factor),
        )
        self.value, self.their_value = self.hits / self.total, self.their_hits / self.their_total
        self.gap, self.lower, self.upper = map(float, newcombe(*self.interval))
        self.tolerance = spot.pick(spot.effect.limit)

    @property
    def ours(self) -> str:
        return f"{percent(self.value)} ({self.hits:,.0f} of {self.total:,.0f})"

    @property
    def theirs(self) -> str:
        return f"{percent(self.their_value)} ({self.their_hits:,.0f} of {self.their_total:,.0f})"

    @property
    def difference(self) -> str:
        return f"{points(self.gap)} points (95% interval {points(self.lower)} to {points(self.upper)})"

    @property
    def evidence(self) -> dict[str, float]:
        return {
            "value": self.gap,
            "lower": self.lower,
            "upper": self.upper,
            "tolerance": self.tolerance,
            "rate": self.value,
            "count": round(self.hits),
            "total": round(self.total),
            "other_rate": self.their_value,
            "other_count": round(self.their_hits),
            "other_total": round(self.their_total),
        }
