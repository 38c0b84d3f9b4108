"""How strongly tallies speak for a difference. Arrays are [span, slice, subject]."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from monitor.arrays import Floats, Mask, Numbers, ratio
from monitor.stats.divergence import Histograms
from monitor.stats.intervals import newcombe, wilson
from monitor.stats.rates import Proportions

# How many standard errors past its tolerance an effect must be.
SURE = 3.5


@dataclass(frozen=True)
class Effect:
    size: Floats  # signed
    # Its standard error towards zero, and away from it.
    inward: Floats
    outward: Floats
    # How large it may be in its direction, and by how much more over a span of this length.
    limit: Floats
    slack: Floats | float = 0.0


@dataclass(frozen=True)
class Evidence:
    # In standard normal units: how unlikely the data are if nothing differs. NaN where nothing is judged.
    surprise: Floats
    # Most looks find no surprise, and never need the effect.
    effect: Callable[[], Effect]
    sides: int = 2

    def only(self, mask: Mask) -> "Evidence":
        """Elsewhere it opens no finding, but may still close one."""
        return replace(self, surprise=np.where(mask, self.surprise, np.nan))


def discounted(counts: Proportions, dependence: Floats) -> Proportions:
    return Proportions(counts.hits / dependence, counts.total / dependence)


def compare_proportions(
    ours: Proportions,
    theirs: Proportions,
    limits: Callable[[Floats], tuple[Floats, Floats]],
    habit: Callable[[], Floats | float] = float,
    *,
    rises_only: bool = False,
) -> Evidence:
    """`limits` says how far ours may fall below a share of theirs, and how far it may rise above.

    The surprise is the root of the likelihood-ratio statistic. `habit` is a root of PSI, which for two
    classes is about the difference in 2 arcsin √p.
    """
    hits, total = ours.hits + theirs.hits, ours.total + theirs.total
    statistic = 2 * (_log_likelihood(*ours) + _log_likelihood(*theirs) - _log_likelihood(hits, total))
    surprise = np.where((ours.total > 0) & (theirs.total > 0), np.sqrt(np.maximum(statistic, 0)), np.nan)

    def effect() -> Effect:
        base = wilson(*theirs, SURE)
        size, low, high = newcombe(wilson(*ours, SURE), base)
        rising = np.full(size.shape, True) if rises_only else size >= 0
        down, up = (size - low) / SURE, (high - size) / SURE
        fall, rise = limits(base[0])
        usual = habit()
        angle = np.arcsin(np.sqrt(np.clip(base[0], 0, 1))) + np.where(rising, 0.5, -0.5) * usual
        slack = np.abs(np.sin(np.clip(angle, 0, np.pi / 2)) ** 2 - base[0]) * (np.asarray(usual) > 0)
        size = np.maximum(size, 0) if rises_only else size
        return Effect(
            size, np.where(rising, down, up), np.where(rising, up, down), np.where(rising, rise, fall), slack
        )

    return Evidence(surprise, effect, 1 if rises_only else 2)


def compare_values(
    size: Floats, variance: Floats, limit: Floats, slack: Floats | float = 0.0, *, rises_only: bool = False
) -> Evidence:
    """For a difference that is about normal."""
    size, error = np.maximum(size, 0) if rises_only else size, np.sqrt(variance)
    effect = Effect(size, error, error, limit, slack)
    return Evidence(ratio(np.abs(size), np.maximum(error, 1e-150)), lambda: effect, 1 if rises_only else 2)


def chi_square_surprise(statistic: Floats, freedom: Floats) -> Floats:
    """As a normal deviate (Wilson and Hilferty, 1931)."""
    spread = 2 / (9 * freedom)
    return np.asarray((np.cbrt(np.maximum(statistic, 0) / freedom) - 1 + spread) / np.sqrt(spread))


def _log_likelihood(hits: Floats, total: Floats) -> Floats:
    hits, total = np.maximum(hits, 0), np.maximum(total, 0)
    misses = np.maximum(total - hits, 0)
    xlogy = scipy.special.xlogy
    return np.asarray(xlogy(hits, hits) + xlogy(misses, misses) - xlogy(total, total))


class HistogramTest:
    """Current histograms against the reference's. The effect is the root of PSI, less what chance adds."""

    def __init__(
        self, layout: Histograms, current: Numbers, reference: Numbers, dependence: tuple[Floats, Floats]
    ) -> None:
        self._layout, self._current, self._reference = layout, np.maximum(current, 0), reference
        self.rows, self.reference_rows = layout.sum(self._current), layout.sum(reference)
        self._freedom = np.maximum(layout.sum((self._current + reference) > 0, dtype=float) - 1, 1)
        # The reference's own sampling error never averages out.
        self._variance = ratio(dependence[0], self.rows) + ratio(dependence[1], self.reference_rows)

    def surprise(self) -> Floats:
        """From the G statistic of the two samples."""
        layout, both = self._layout, self.rows + self.reference_rows
        cells = (
            _x_log_x(self._current) + _x_log_x(self._reference) - _x_log_x(self._current + self._reference)
        )
        statistic = 2 * (
            layout.sum(cells) - _x_log_x(self.rows) - _x_log_x(self.reference_rows) + _x_log_x(both)
        )
        statistic *= (ratio(1, self.rows) + ratio(1, self.reference_rows)) / self._variance
        return chi_square_surprise(statistic, self._freedom)

    def error_at(self, distance: float) -> Floats:
        """A small distance's error. On few rows it is mostly that of what was taken off for chance."""
        return np.asarray(
            1.5 * np.sqrt(self._variance * (1 + self._freedom * self._variance / (2 * distance**2)))
        )

    def distance(self) -> tuple[Floats, Floats]:
        """The effect and its standard error."""
        psi = self._layout.psi(self._current, self._reference)
        return np.sqrt(np.maximum(psi - self._freedom * self._variance, 0)), 1.1 * np.sqrt(self._variance)


def _x_log_x(counts: Numbers) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
