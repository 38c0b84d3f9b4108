"""Distances between histograms, for many columns at once."""

from collections.abc import Sequence

import numpy as np
import scipy

from monitor.arrays import Floats, Numbers, ratio


class Histograms:
    """How several columns' bins lie side by side along an array's last axis."""

    def __init__(self, widths: Sequence[int]) -> None:
        self.widths = np.array(widths)
        self.starts = np.cumsum(self.widths) - self.widths

    def sum(self, bins: Numbers, dtype: type | None = None) -> Numbers:
        """[..., bin] to [..., column]"""
        return np.add.reduceat(bins, self.starts, axis=-1, dtype=dtype)

    def spread(self, columns: Numbers) -> Numbers:
        """[..., column] to [..., bin]"""
        return np.repeat(columns, self.widths, axis=-1)

    def shares(self, counts: Numbers) -> Floats:
        return ratio(counts, self.spread(self.sum(counts)))

    def divergences(self, current: Numbers, reference: Numbers) -> dict[str, Floats]:
        """PSI, KL(current ‖ reference) in nats, and the Jensen-Shannon divergence in bits (0 to 1).

        PSI is the sum of (p - q) ln(p / q). It and KL would be infinite where only one side of a bin is
        empty, so that side counts half an event, or the other side's share if that is less. Nothing else
        is smoothed. All three are NaN where a side has no rows.

        >>> found = Histograms([2]).divergences(np.array([70, 30]), np.array([50, 50]))
        >>> round(float(found["psi"][0]), 6), round(float(found["js"][0]), 6)
        (0.16946, 0.030305)
        """
        p, q = self.shares(current), self.shares(reference)
        middle = (p + q) / 2
        return {
            "psi": self.psi(current, reference),
            "kl": np.maximum(self.sum(scipy.special.rel_entr(p, self._filled(q, reference, p))), 0),
            "js": np.maximum(
                self.sum(scipy.special.rel_entr(p, middle) + scipy.special.rel_entr(q, middle)) / np.log(4), 0
            ),
        }

    def psi(self, current: Numbers, reference: Numbers) -> Floats:
        p, q = self.shares(current), self.shares(reference)
        p, q = self._filled(p, current, q), self._filled(q, reference, p)
        return self.sum((p - q) * np.log(np.where(p == q, 1, ratio(p, q))))

    def _filled(self, shares: Floats, counts: Numbers, others: Floats) -> Floats:
        return np.where(shares == 0, np.minimum(self.spread(ratio(0.5, self.sum(counts))), others), shares)
