"""Whether the chosen criteria can hold together, given the groups' base rates.

A group's base rate, TPR and FPR fix all its other rates. So two rates can be set at will, and where base
rates differ, a third cannot (Chouldechova, 2017; Kleinberg, Mullainathan and Raghavan, 2016).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.config.model import ModelConfig

Group = dict[str, Any]  # of a reference's summary

_NAMES = {"selection": "selection rate", "ppv": "PPV", "accuracy": "accuracy"}


def conflicts(config: ModelConfig, groups: Sequence[Group]) -> Iterator[str]:
    """At most one remark for each attribute. Without base rates, nothing heavy is imported."""
    known = [it for it in groups if None not in (it["prevalence"], it["tpr"], it["fpr"])]
    if not known and (_too_many_rates(config) or _against_calibration(config)):
        yield (
            f"{_listed(config.fairness.criteria)} cannot all hold exactly where the groups' base rates "
            "differ. The reference does not give base rates yet, as that needs labels for both decisions."
        )
    for baseline in (it for it in known if it["baseline"]):
        others = [it for it in known if it["attribute"] == baseline["attribute"]]
        if remark := " ".join(_explain(config, baseline, others)):
            yield remark


def _explain(config: ModelConfig, baseline: Group, others: list[Group]) -> Iterator[str]:
    """By the group that is furthest from its baseline."""
    from monitor.findings.criteria import judged_rates
    from monitor.onboarding.reach import Point, can_match, differ

    rates, tolerance = judged_rates(config), config.fairness.tolerance
    theirs = Point(*(baseline[it] for it in Point._fields))
    others = [
        it for it in others if differ(*((each["prevalence"], each["labelled"]) for each in (it, baseline)))
    ]
    others.sort(key=lambda it: -abs(it["prevalence"] - theirs.prevalence))
    stuck = [it for it in others if not can_match(theirs, it["prevalence"], rates, tolerance)]
    if not others or not (stuck or _too_many_rates(config) or _against_calibration(config)):
        return
    group = (stuck or others)[0]
    yield (
        f"{_listed(config.fairness.criteria)} cannot hold together{'' if stuck else ' exactly'}: the "
        f"reference's base rate is {group['prevalence']:.1%} for {group['attribute']}={group['group']} and "
        f"{theirs.prevalence:.1%} for {baseline['group']}."
    )
    alike = theirs._replace(prevalence=group["prevalence"])
    if following := [rate for rate in rates if rate in _NAMES]:
        each = (
            f"its {_NAMES[it]} would be {alike.rate(it):.1%} against {theirs.rate(it):.1%}"
            for it in following
        )
        yield f"With the same TPR and FPR, {_listed(list(each))}."
    if stuck:
        yield (
            f"While the baseline's rates stay as they are, no decisions for {group['group']} come within the "
            f"tolerance of {tolerance:g} on all of them, so expect a finding."
        )
    elif _too_many_rates(config):
        yield f"A difference of {tolerance:g} leaves room, but narrowing one gap will widen another."
    if _against_calibration(config):
        yield (
            "Calibrated scores average to each group's base rate, so one threshold on them gives unequal "
            "selection and error rates, as a rule."
        )
    yield "Choose by the harm that matters most: see docs/criteria.md."


def _too_many_rates(config: ModelConfig) -> bool:
    """Each criterion fixes one rate, but equalized odds fixes two, equal opportunity's among them."""
    criteria = set(config.fairness.criteria) - {"calibration"}
    return len(criteria | {"equal_opportunity"} if "equalized_odds" in criteria else criteria) > 2


def _against_calibration(config: ModelConfig) -> bool:
    criteria = set(config.fairness.criteria)
    return "calibration" in criteria and bool(criteria & {"equalized_odds", "demographic_parity"})


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
