"""Whether the chosen criteria can hold together, given the groups' base rates.

A group's base rate, TPR and FPR fix all its other rates. So two rates can be set at will, and where base
rates differ, a third cannot (Chouldechova, 2017; Kleinberg, Mullainathan and Raghavan, 2016).
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog

from monitor.config.model import ModelConfig
from monitor.findings.criteria import judged_rates
from monitor.stats.intervals import newcombe, wilson

Group = Mapping[str, Any]  # of a reference's summary

_NAMES = {"selection": "selection rate", "tpr": "TPR", "fpr": "FPR", "ppv": "PPV", "accuracy": "accuracy"}


class Point(NamedTuple):
    prevalence: float
    tpr: float
    fpr: float

    def rate(self, name: str) -> float:
        hits, total = (form @ (self.tpr, self.fpr, 1) for form in _forms(self.prevalence)[name])
        return float(hits / total) if total else np.nan


def conflicts(config: ModelConfig, groups: Sequence[Group]) -> Iterator[str]:
    """At most one remark for each attribute, about the group that is furthest from its baseline."""
    criteria, rates = list(dict.fromkeys(config.fairness.criteria)), judged_rates(config)
    known = [it for it in groups if None not in (it["prevalence"], it["tpr"], it["fpr"])]
    against_calibration = [it for it in ("equalized_odds", "demographic_parity") if it in criteria]
    against_calibration *= "calibration" in criteria
    if not known and (len(rates) > 2 or against_calibration):
        yield (
            f"{_listed(criteria)} cannot all hold exactly where the groups' base rates differ. The reference "
            "does not give base rates yet, as that needs labels for both decisions."
        )
    for baseline in (it for it in known if it["baseline"]):
        others = [it for it in known if it["attribute"] == baseline["attribute"] and _differ(it, baseline)]
        others.sort(key=lambda it: -abs(it["prevalence"] - baseline["prevalence"]))
        theirs, tolerance = Point(*(baseline[it] for it in Point._fields)), config.fairness.tolerance
        stuck = [it for it in others if not can_match(theirs, it["prevalence"], rates, tolerance)]
        if not stuck and not (others and (len(rates) > 2 or against_calibration)):
            continue
        group = (stuck or others)[0]
        verdict = f"{_listed(criteria)} cannot hold together{'' if stuck else ' exactly'}"
        ours = f"{group['prevalence']:.1%} for {group['attribute']}={group['group']}"
        parts = [f"{verdict}: the base rate is {ours} and {theirs.prevalence:.1%} for {baseline['group']}."]
        if stuck or len(rates) > 2:
            parts += _consequence(theirs, group, rates, tolerance, stuck=bool(stuck))
        if against_calibration:
            parts.append(
                "Calibrated scores average to each group's base rate, so one threshold on them gives unequal "
                "selection and error rates."
            )
        yield " ".join([*parts, "Choose by the harm that matters most: see docs/criteria.md."])


def can_match(baseline: Point, prevalence: float, rates: Sequence[str], tolerance: float) -> bool:
    """Whether any TPR and FPR bring a group's rates to within the tolerance of the baseline's.

    >>> [can_match(Point(0.5, 0.8, 0.2), it, ["tpr", "fpr", "selection"], 0.05) for it in (0.4, 0.2)]
    [True, False]
    """
    forms = _forms(prevalence)
    # Selecting nobody would satisfy any bound on the PPV.
    limits = [np.array([0, 0, 1e-3]) - forms["selection"][0] / max(baseline.rate("selection"), 1e-9)]
    for rate in rates:
        hits, total = forms[rate]
        if not np.isnan(wanted := baseline.rate(rate)):
            limits += [hits - (wanted + tolerance) * total, (wanted - tolerance) * total - hits]
    table = np.array(limits)
    table /= np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-12)
    return (
        not baseline.rate("selection") or linprog([0, 0], table[:, :2], -table[:, 2], bounds=(0, 1)).success
    )


def _consequence(
    baseline: Point, group: Group, rates: Sequence[str], tolerance: float, *, stuck: bool
) -> Iterator[str]:
    alike = baseline._replace(prevalence=group["prevalence"])
    differences = [
        f"its {_NAMES[rate]} would be {alike.rate(rate):.1%} against {baseline.rate(rate):.1%}"
        for rate in rates
        if rate not in ("tpr", "fpr")
    ]
    yield f"With the same TPR and FPR, {_listed(differences)}."
    if stuck:
        yield (
            f"While the baseline's rates stay as they are, no decisions for {group['group']} come within the "
            f"tolerance of {tolerance:g} on all of them, so expect a finding."
        )
    else:
        yield f"The tolerance of {tolerance:g} leaves room, but narrowing one gap will widen another."


def _forms(prevalence: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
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


def _differ(group: Group, baseline: Group) -> bool:
    """Beyond chance. A third of the counts widens 95% intervals enough for dozens of groups."""
    ours, theirs = (
        wilson(np.array(it["prevalence"] * it["labelled"] / 3), np.array(it["labelled"] / 3))
        for it in (group, baseline)
    )
    _, lower, upper = newcombe(ours, theirs)
    return bool(lower > 0 or upper < 0)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
