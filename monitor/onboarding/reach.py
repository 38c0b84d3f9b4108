"""The rates that a group can have, given its base rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from monitor.arrays import Floats
from monitor.stats.intervals import newcombe, wilson


class Point(NamedTuple):
    prevalence: float
    tpr: float
    fpr: float

    def rate(self, name: str) -> float:
        hits, total = (form @ (self.tpr, self.fpr, 1) for form in _forms(self.prevalence)[name])
        return float(hits / total) if total else np.nan


def can_match(baseline: Point, prevalence: float, rates: Sequence[str], tolerance: float) -> bool:
    """Whether any TPR and FPR bring a group's rates to within the tolerance of the baseline's.

    >>> [can_match(Point(0.5, 0.8, 0.2), it, ["tpr", "fpr", "selection"], 0.05) for it in (0.4, 0.2)]
    [True, False]
    """
    if not (selection := baseline.rate("selection")):
        return True
    forms = _forms(prevalence)
    # Selecting nobody would satisfy any bound on the PPV.
    limits = [np.array([0, 0, 1e-3]) - forms["selection"][0] / selection]
    for rate in rates:
        (hits, total), wanted = forms[rate], baseline.rate(rate)
        limits += [hits - (wanted + tolerance) * total, (wanted - tolerance) * total - hits]
    table = np.array(limits)
    table /= np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-12)
    return bool(linprog([0, 0], table[:, :2], -table[:, 2], bounds=(0, 1)).success)


def differ(*shares: tuple[float, int]) -> bool:
    """Whether two shares, each with its count, differ beyond chance."""
    # A third of the counts widens 95% intervals enough for dozens of groups.
    ours, theirs = (wilson(np.array(share * count / 3), np.array(count / 3)) for share, count in shares)
    _, lower, upper = newcombe(ours, theirs)
    return bool(lower > 0 or upper < 0)


def _forms(prevalence: float) -> dict[str, tuple[Floats, Floats]]:
    """Each rate's numerator and denominator, as coefficients of (TPR, FPR, 1)."""
    tpr, fpr, one = np.eye(3)
    selected = prevalence * tpr + (1 - prevalence) * fpr
    return {
        "tpr": (tpr, one),
        "fpr": (fpr, one),
        "selection": (selected, one),
        "ppv": (prevalence * tpr, selected),
        "accuracy": (prevalence * tpr + (1 - prevalence) * (one - fpr), one),
    }
