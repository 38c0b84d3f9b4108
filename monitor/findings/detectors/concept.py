"""`concept_drift`: a cohort's labels against what its own scores expected of them.

TPR and FPR each lie within one class of label, so they are judged as soon as most of that class has come,
however late the other is. That takes the delay not to depend on the score. PPV and NPV mix the classes, so
they wait for nearly all labels, and must differ by more than the missing ones could explain.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats
from monitor.findings.evidence import compare_proportions, discounted
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import SLOW, Look
from monitor.findings.maturity import COMPLETE, ages, cohorts, coverage, final_age
from monitor.findings.scan import Spot, scan
from monitor.findings.wording import Contrast, percent, rate_name
from monitor.stats.estimates import curves, estimate
from monitor.stats.rates import Proportions, proportions

RATES = ("fpr", "tpr", "npv", "ppv")


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(SLOW) or not look.labels_known.can_calibrate:
        return
    by_class = ages(look, 0.5)
    spans, age = cohorts(look, [*by_class, final_age(look)], look.compared_from("score"))
    if not len(spans) or not (expected := estimate(spans)):
        return
    own = spans.reference.derived(curves).own
    missing = np.clip(1 - coverage(spans)[:, : len(own)], 0, 1)
    complete = missing <= 1 - COMPLETE
    within_class = (age[:, None, None] == by_class) | complete.all(axis=-1, keepdims=True)
    judged = np.concatenate([within_class, complete], axis=-1) & own[:, None]
    ours = Proportions(*(side[:, : len(own)] for side in proportions(spans, RATES))).where(judged)
    theirs = expected.proportions(RATES)
    factors = look.dependence(spans, "outcomes"), look.dependence(spans.reference, "outcomes")

    def limits(share: Floats) -> tuple[Floats, Floats]:
        limit = look.config.findings.performance + np.concatenate([np.zeros_like(missing), missing], axis=-1)
        return limit, limit

    def describe(spot: Spot) -> Facts:
        now = Contrast(spot, ours, theirs, *factors)
        message = (
            f"Scores no longer mean what they did for {spot.who}: the {rate_name(spot.subject)} of "
            f"predictions made{spot.since} is {now.ours} where their scores expected "
            f"{percent(now.their_value)}, a difference of {now.difference}."
        )
        return spot.facts(message, page=False, **now.evidence)

    evidence = compare_proportions(discounted(ours, factors[0]), discounted(theirs, factors[1]), limits)
    yield from scan(look, spans, "concept_drift", RATES, evidence, describe)
