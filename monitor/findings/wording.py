"""Numbers as they appear in a finding's sentence."""

from collections.abc import Callable
from typing import Any

from monitor.findings.scan import Spot
from monitor.stats.intervals import Z95, newcombe, wilson
from monitor.stats.rates import Proportions

RATE_NAMES = {
    "selection": "selection rate",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "ppv": "precision (PPV)",
    "npv": "negative predictive value",
    "accuracy": "accuracy",
    "prevalence": "prevalence",
    "mean_output": "mean output",
    "mean_error": "mean error",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
}


def percent(share: float) -> str:
    """
    >>> percent(0.4485), percent(0.0052)
    ('44.9%', '0.52%')
    """
    return f"{share:.2%}" if 0 < share < 0.02 else f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+.2f}" if abs(difference) < 0.02 else f"{100 * difference:+.1f}"


def amount(value: float) -> str:
    """
    >>> amount(-1234.5), amount(0.012345)
    ('-1,234', '+0.01235')
    """
    return f"{value:+,.0f}" if abs(value) >= 1000 else f"{value:+.4g}"


def rate_name(rate: str) -> str:
    """
    >>> rate_name("tpr"), rate_name("tpr:cat")
    ('true positive rate', 'true positive rate for cat')
    """
    base, _, of_class = rate.partition(":")
    return RATE_NAMES.get(base, base) + (f" for {of_class}" if of_class else "")


def _counted(hits: float, total: float) -> str:
    weighted = "" if abs(total - round(total)) + abs(hits - round(hits)) < 1e-6 else "weighted, as sure as "
    return f"{percent(hits / total)} ({weighted}{hits:,.0f} of {total:,.0f})"


class Difference:
    """A spot's effect with its 95% interval, in words and as evidence."""

    def __init__(self, spot: Spot, spell: Callable[[float], str] = points) -> None:
        self.spell, self.tolerance = spell, spot.pick(spot.effect.limit)
        self.gap, half = spot.pick(spot.effect.size), Z95 * spot.pick(spot.effect.inward)
        self.lower, self.upper = self.gap - half, self.gap + half

    @property
    def difference(self) -> str:
        return (
            f"{self.with_unit(self.gap)} (95% interval {self.spell(self.lower)} to {self.spell(self.upper)})"
        )

    def with_unit(self, value: float) -> str:
        return self.spell(value) + (" points" if self.spell is points else "")

    @property
    def evidence(self) -> dict[str, float]:
        return {"value": self.gap, "lower": self.lower, "upper": self.upper, "tolerance": self.tolerance}


class Contrast(Difference):
    """That of two proportions. The interval allows for dependent rows."""

    def __init__(self, spot: Spot, ours: Proportions, theirs: Proportions, *dependence: Any) -> None:
        super().__init__(spot)
        self.hits, self.total, self.their_hits, self.their_total = map(spot.pick, (*ours, *theirs))
        our_factor, their_factor = map(spot.pick, dependence)
        self.interval = (
            wilson(self.hits / our_factor, self.total / our_factor),
            wilson(self.their_hits / their_factor, self.their_total / their_factor),
        )
        self.value, self.their_value = self.hits / self.total, self.their_hits / self.their_total
        self.gap, self.lower, self.upper = map(float, newcombe(*self.interval))

    @property
    def ours(self) -> str:
        return _counted(self.hits, self.total)

    @property
    def theirs(self) -> str:
        return _counted(self.their_hits, self.their_total)

    @property
    def evidence(self) -> dict[str, float]:
        return super().evidence | {
            "rate": self.value,
            "count": round(self.hits),
            "total": round(self.total),
            "other_rate": self.their_value,
            "other_count": round(self.their_hits),
            "other_total": round(self.their_total),
        }
