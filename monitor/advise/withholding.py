"""Equal error costs with calibration kept (Pleiss, Raghavan, Wu, Kleinberg and Weinberger, 2017).

Scores are first calibrated within each group, by isotonic regression. The cost is the generalised rate of
the error that harms: the mean of 1 - score among positives, or of the score among negatives. A group whose
cost is lower has a random share of its scores replaced by its base rate, which is calibrated too.
"""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from monitor.advise.policies import Problem
from monitor.arrays import Floats


def calibrated(counts: Floats) -> Floats:
    """The chance of a positive in each of a group's bins."""
    sizes = counts.sum(axis=1)
    chances, filled = np.zeros(len(sizes)), sizes > 0
    chances[filled] = isotonic_regression(
        counts[filled, 1] / sizes[filled], weights=sizes[filled], increasing=False
    ).x
    return chances


def withhold(problem: Problem, groups: list[str], best_profit: float) -> dict[str, Any]:
    counts, totals = problem.counts, problem.counts.sum(axis=1)
    scores, base = np.array([calibrated(each) for each in counts]), totals[:, 1] / totals.sum(axis=1)
    label = int(problem.opportunity == "tpr")
    name = "generalised FNR" if label else "generalised FPR"
    costs = (np.abs(label - scores) * counts[..., label]).sum(axis=1) / totals[:, label]
    blind = np.abs(label - base)  # the cost when every score is withheld
    worst, tightest = costs.argmax(), blind.argmin()
    if costs[worst] > blind[tightest] + 1e-12:
        reason = (
            f"{groups[worst]} has a {name} of {costs[worst]:.1%}, and {groups[tightest]} would have only "
            f"{blind[tightest]:.1%} with every score withheld. Their base rates are too far apart for scores "
            "of this accuracy."
        )
        return {"feasible": False, "cost": name, "reason": reason}
    shares = np.clip((costs[worst] - costs) / np.maximum(blind - costs, 1e-12), 0, 1)
    pays = problem.break_even
    policy = (1 - shares[:, None]) * (scores > pays) + (shares * (base > pays))[:, None]
    return {
        "feasible": True,
        "cost": name,
        "cost_after": float(costs[worst]),
        "profit_share": float((policy * problem.profit(counts)).sum() / best_profit),
        "groups": {
            group: {"withheld": share, "base_rate": rate, "cost_before": cost}
            for group, share, rate, cost in zip(
                groups, shares.tolist(), base.tolist(), costs.tolist(), strict=True
            )
        },
    }
