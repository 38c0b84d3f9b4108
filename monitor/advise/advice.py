"""The advice as plain data: what `--json` prints, and what the tables and the page are made from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.advise.histograms import Histograms
from monitor.advise.policies import POLICIES, Problem, rates_of, upper_hull
from monitor.advise.reweighing import factors
from monitor.advise.withholding import withhold
from monitor.arrays import Floats, run_starts
from monitor.errors import UserError

Advice = dict[str, Any]

# With fewer of either label, a group's curve is mostly chance.
FEW = 30


def advise(
    histograms: Histograms, break_even: float, favourable: str, *, min_count: int = 0, weighted: bool = False
) -> Advice:
    notes = []
    sizes = histograms.totals.sum(axis=1)
    if histograms.seen is not None:
        sizes = np.minimum(sizes, histograms.seen)
    usable = (histograms.totals > 0).all(axis=1) & (sizes >= min_count)
    if left_out := histograms.of(~usable & (sizes > 0)).groups:
        small = f" or fewer than {min_count} people" * (min_count > 2)
        notes.append(f"Left out, for having only one label{small}: {'; '.join(left_out)}.")
    histograms = histograms.of(usable)
    if len(histograms.groups) < 2:
        raise UserError(
            f"fewer than two groups of {histograms.attribute} have enough scores with both labels"
        )
    problem = Problem(histograms.counts, break_even, "tpr" if favourable == "positive" else "fpr")
    best = float(problem.profit(problem.accepted).max(axis=1).sum())
    if best <= 0:
        raise UserError(
            f"no threshold pays at a break-even of {break_even:g}; check it, and which class is positive"
        )
    policies = {}
    for choose in POLICIES:
        policy = choose(problem).round(9)
        outcome = _outcome(problem, histograms, (policy[..., None] * problem.counts).sum(axis=1), best)
        for facts, chances in zip(outcome["groups"].values(), policy, strict=True):
            facts.update(_rule(chances, histograms.thresholds))
        policies[choose.__name__] = {"meaning": choose.__doc__} | outcome
    current = None
    if (selected := histograms.selected) is not None:
        current = {"meaning": "The decisions in the data."} | _outcome(problem, histograms, selected, best)
    return {
        "attribute": histograms.attribute,
        "break_even": break_even,
        "high_score": "positive" if histograms.high_is_positive else "negative",
        "policies": policies,
        "current": current,
        "calibration_preserving": withhold(problem, histograms.groups, best),
        "reweighing": reweighing(histograms.groups, histograms.totals),
        "roc": dict(zip(histograms.groups, _hulls(problem), strict=True)),
        "notes": [*notes, *_cautions(problem, histograms, weighted)],
    }


def reweighing(groups: list[str], totals: Floats) -> dict[str, dict[str, float | None]]:
    weights = ([None if np.isnan(it) else float(it) for it in pair] for pair in factors(totals))
    return {
        group: {"negative": no, "positive": yes} for group, (no, yes) in zip(groups, weights, strict=True)
    }


def _outcome(problem: Problem, histograms: Histograms, accepted: Floats, best: float) -> dict[str, Any]:
    totals = histograms.totals
    right = accepted[:, 1] + totals[:, 0] - accepted[:, 0]
    figures = {
        "size": totals.sum(axis=1),
        **rates_of(accepted, totals),
        "accuracy": right / totals.sum(axis=1),
    }
    return {
        "profit_share": round(float(problem.profit(accepted).sum() / best), 9),
        "accuracy": float(right.sum() / totals.sum()),
        "groups": {
            group: {name: float(values[place]) for name, values in figures.items()}
            for place, group in enumerate(histograms.groups)
        },
    }


def _rule(chances: Floats, thresholds: Floats) -> dict[str, Any]:
    """A score has the chance of the first threshold that it reaches, or else that of `otherwise`."""
    ends = np.flatnonzero(run_starts(chances))[1:] - 1
    steps = [{"threshold": float(thresholds[end]), "chance": float(chances[end])} for end in ends]
    return {"thresholds": steps, "otherwise": float(chances[-1])}


def _hulls(problem: Problem) -> Iterator[list[list[float]]]:
    for x, y in zip(problem.curves["fpr"], problem.curves["tpr"], strict=True):
        yield [[0, 0], *np.stack([x, y], axis=1)[upper_hull(x, y)].tolist()]


def _cautions(problem: Problem, histograms: Histograms, weighted: bool) -> Iterator[str]:
    totals, selected = histograms.totals, histograms.selected
    if not weighted and (few := histograms.of(totals.min(axis=1) < FEW).groups):
        yield (
            f"Fewer than {FEW} cases of a label: {'; '.join(few)}. Their thresholds are largely chance, and "
            "they bind the other groups too. --min-count leaves small groups out."
        )
    # A rare class makes few positive decisions usual, so on that side only none at all is telling.
    if selected is not None and not 0 < selected.sum() <= 0.99 * totals.sum():
        yield (
            f"Nearly all labelled cases got the {'positive' if selected.any() else 'negative'} decision. "
            "If the others never get a label, these rates hold among those cases only."
        )
    areas = np.trapezoid(problem.curves["tpr"], problem.curves["fpr"])
    if np.average(areas, weights=totals.sum(axis=1)) < 0.5:
        yield "The scores point away from the positive class. Check --positive and --high-score."
