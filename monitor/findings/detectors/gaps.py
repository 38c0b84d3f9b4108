"""`fairness_gap` of a classifier: each group's rates against its baseline's, over the same span."""

from collections.abc import Callable, Iterator

from monitor.findings.criteria import Comparison, Tolerances, baseline_counts, dependence, portion
from monitor.findings.disparity import scan_gaps
from monitor.findings.evidence import compare_proportions, discounted
from monitor.findings.finding import Claim
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule
from monitor.findings.wording import Contrast, rate_name


def detect(compared: Callable[[Look], Comparison | None], look: Look) -> Iterator[Claim]:
    if (comparison := compared(look)) is None:
        return
    spans, rates, ours = comparison
    if not rates:
        yield from rule(look, "fairness_gap", {})
        return
    theirs, factor = baseline_counts(spans, ours), dependence(look, spans, rates)
    tolerances = Tolerances(look, spans.slices.slices, rates)
    evidence = compare_proportions(discounted(ours, factor), discounted(theirs, factor), tolerances)

    def tell(spot: Spot) -> tuple[str, Contrast]:
        now = Contrast(spot, ours, theirs, factor, factor)
        return f"The {rate_name(spot.subject)} of {spot.who} is {now.ours} against {now.theirs}", now

    share = portion(look.config, rates)
    yield from scan_gaps(
        look, spans, "fairness_gap", rates, evidence, tolerances.accepted, tell, portion=share
    )
