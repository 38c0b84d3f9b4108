"""A regression model's `fairness_gap` and `performance_drop`, in the unit of its output."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.catalogue import declare
from monitor.findings.criteria import Tolerances, dependence, judged_rates
from monitor.findings.disparity import scan_gaps
from monitor.findings.evidence import compare_values
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule, scan
from monitor.findings.wording import Difference, amount, rate_name
from monitor.stats.means import Means, means
from monitor.stats.rates import of_baseline

AMOUNT = declare("amount_tolerance", "A regression model's tolerance, in the unit of its output.", "model")
# With fewer rows, one outlier decides a mean.
LEAST_ROWS = 50


def detect(look: Look) -> Iterator[Claim]:
    limit = tolerance(look)
    look.measured[AMOUNT.name] = [({}, limit)]
    yield from _gaps(look, limit) if judged_rates(look.config) else rule(look, "fairness_gap", {})
    if len(look.reference_spans):
        yield from _performance(look, limit)


def tolerance(look: Look) -> float:
    """The configured amount, else a tenth of the outputs' deviation: in the reference, or so far."""
    has_reference = look.habits is not None and look.spans.reference["decisions"].any()
    reading = look.spans.reference if has_reference else look.spans
    spread = means(reading, ["mean_output"]).spread[..., 0, 0]
    return look.config.fairness.amount or float(np.sqrt(spread).flat[-1] / 10)


def variance(found: Means, factor: Floats) -> Floats:
    """Of each mean. A small group that has met no outlier yet looks surer than it is."""
    spread = np.maximum(found.spread, found.spread[..., :1, :])
    return ratio(spread * factor, found.total * (found.total >= LEAST_ROWS))


def _gaps(look: Look, limit: float) -> Iterator[Claim]:
    spans, rates = look.spans, judged_rates(look.config)
    ours = means(spans, rates)
    theirs = Means(*(of_baseline(side, spans.baselines) for side in ours))
    unsure = variance(ours, dependence(look, spans, rates))
    accepted = Tolerances(look, spans.slices.slices, rates).accepted
    evidence = compare_values(
        ours.value - theirs.value, unsure + of_baseline(unsure, spans.baselines), np.fmax(limit, accepted)
    )

    def tell(spot: Spot) -> tuple[str, Difference]:
        what = f"The {rate_name(spot.subject)} of {spot.who}"
        return f"{what} is {_told(spot, ours)} against {_told(spot, theirs)}", Difference(spot, amount)

    yield from scan_gaps(look, spans, "fairness_gap", rates, evidence, accepted, tell)


def _performance(look: Look, limit: float) -> Iterator[Claim]:
    spans = look.reference_spans
    groups = int((spans.slices.depth < 2).sum())
    ours, theirs = (
        Means(*(side[..., :groups, :] for side in means(it, ["mae"]))) for it in (spans, look.before)
    )
    unsure = variance(ours, look.dependence(spans, "outcomes"))
    unsure += variance(theirs, look.dependence(look.before, "outcomes"))
    slack = look.habit(spans, "column:score") * np.sqrt(theirs.spread)
    evidence = compare_values(ours.value - theirs.value, unsure, np.array(limit), slack, rises_only=True)

    def describe(spot: Spot) -> Facts:
        now = Difference(spot, amount)
        message = (
            f"The mean absolute error of {spot.who} is {_told(spot, ours)}{spot.since}, against "
            f"{_told(spot, theirs)} in {look.before_name}, a change of {now.difference}."
        )
        return spot.facts(
            message, page=spot.at_least > 2 * limit and not look.labels_are_late, **now.evidence
        )

    yield from scan(look, spans, "performance_drop", ["mae"], evidence, describe)


def _told(spot: Spot, found: Means) -> str:
    return f"{amount(spot.pick(found.value)).lstrip('+')} (of {spot.pick(found.total):,.0f} cases)"
