"""The most profitable decisions under each criterion (Hardt, Price and Srebro, 2016).

A policy is the chance of a positive decision, as [group, bin]. A true positive earns 1 - p and a false one
costs p, so accepting pays where the chance of a positive label is above the break-even p.

Mixing two thresholds reaches any point of a curve's upper hull, and nothing above it can be reached.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linprog

from monitor.arrays import Floats, Ints


@dataclass(frozen=True)
class Problem:
    counts: Floats  # [group, bin, label]; every group has both labels
    break_even: float
    opportunity: str  # the rate of those who deserve the favourable decision: tpr or fpr

    @cached_property
    def accepted(self) -> Floats:
        """[group, k, label], where the first k bins are positive."""
        return np.pad(self.counts, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)

    @cached_property
    def curves(self) -> dict[str, Floats]:
        """Each rate, as [group, k]."""
        return rates_of(self.accepted, self.accepted[:, -1:])

    def profit(self, accepted: Floats) -> Floats:
        return np.asarray(accepted @ [-self.break_even, 1 - self.break_even])

    def first(self, bins: int | Ints) -> Floats:
        return (np.arange(self.counts.shape[1]) < np.asarray(bins)[..., None]).astype(float)

    def mix(self, curve: Floats, corners: Ints, target: float) -> Floats:
        """The mixture of two neighbouring corners at which the rate of `curve` is `target`."""
        place = float(np.interp(target, curve[corners], np.arange(len(corners))))
        low = min(int(place), len(corners) - 2)
        return (low + 1 - place) * self.first(corners[low]) + (place - low) * self.first(corners[low + 1])


def rates_of(accepted: Floats, totals: Floats) -> dict[str, Floats]:
    """Both are [..., label]."""
    shares = accepted / totals
    selection = accepted.sum(axis=-1) / totals.sum(axis=-1)
    return {"selection": selection, "tpr": shares[..., 1], "fpr": shares[..., 0]}


def upper_hull(x: Floats, y: Floats) -> Ints:
    """The corners of the least concave function above the points.

    >>> upper_hull(np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 3, 3])).tolist()
    [1, 3, 4]
    """
    corners: list[int] = []
    xs, ys = x.tolist(), y.tolist()
    for new in np.lexsort((-y, x)).tolist():
        if corners and xs[new] == xs[corners[-1]]:
            continue
        while len(corners) > 1:
            a, b = corners[-2:]
            if (xs[b] - xs[a]) * (ys[new] - ys[a]) < (ys[b] - ys[a]) * (xs[new] - xs[a]):
                break
            corners.pop()
        corners.append(new)
    return np.array(corners)


def max_profit(problem: Problem) -> Floats:
    """Each group's own best threshold."""
    return problem.first(problem.profit(problem.accepted).argmax(axis=1))


def group_blind(problem: Problem) -> Floats:
    """One threshold for everyone."""
    best = problem.profit(problem.accepted).sum(axis=0).argmax()
    return problem.first(np.full(len(problem.counts), best))


def demographic_parity(problem: Problem) -> Floats:
    """The same share of each group is selected."""
    return _equalised(problem, "selection")


def equal_opportunity(problem: Problem) -> Floats:
    """Those who deserve the favourable decision get it equally often."""
    return _equalised(problem, problem.opportunity)


def equalized_odds(problem: Problem) -> Floats:
    """The same TPR and the same FPR in each group."""
    curves = list(zip(problem.curves["fpr"], problem.curves["tpr"], strict=True))
    hulls = [upper_hull(x, y) for x, y in curves]
    # The best point under every group's ROC hull: a half-plane for each of their edges.
    normals, limits = [], []
    for (x, y), corners in zip(curves, hulls, strict=True):
        edges = np.stack([-np.diff(y[corners]), np.diff(x[corners])], axis=1)
        normals.append(edges / np.hypot(*edges.T)[:, None])
        limits.append((normals[-1] * np.stack([x, y], axis=1)[corners[:-1]]).sum(axis=1))
    gains = problem.profit(np.diag(problem.counts.sum(axis=(0, 1))))
    best = linprog(
        -gains / np.abs(gains).sum(), np.concatenate(normals), np.concatenate(limits), bounds=(0, 1)
    )
    assert best.x is not None  # accepting nobody is always possible
    fpr, tpr = best.x
    policy = []
    for (x, y), corners in zip(curves, hulls, strict=True):
        # A group that could do better is pulled down to the diagonal, by deciding some cases at random.
        reach = float(np.interp(fpr, x[corners], y[corners]))
        random = min((reach - tpr) / (reach - fpr), 1) if reach - max(tpr, fpr) > 1e-9 else 0
        policy.append((1 - random) * problem.mix(x, corners, fpr) + random * fpr)
    return np.array(policy)


def _equalised(problem: Problem, rate: str) -> Floats:
    """Total profit is concave in the common rate, and so is greatest at some group's corner."""
    groups = [
        (x, y, upper_hull(x, y))
        for x, y in zip(problem.curves[rate], problem.profit(problem.accepted), strict=True)
    ]
    targets = np.unique(np.concatenate([x[corners] for x, _, corners in groups]))
    total = np.sum([np.interp(targets, x[corners], y[corners]) for x, y, corners in groups], axis=0)
    return np.array([problem.mix(x, corners, targets[total.argmax()]) for x, _, corners in groups])


POLICIES: list[Callable[[Problem], Floats]] = [
    max_profit,
    group_blind,
    demographic_parity,
    equal_opportunity,
    equalized_odds,
]
