"""`estimated_fairness_gap`: the criteria's gaps as calibrated scores expect them, before any label."""

from collections.abc import Iterator

from monitor.findings.criteria import Tolerances, baseline_counts, judged_rates
from monitor.findings.disparity import scan_gaps
from monitor.findings.evidence import compare_proportions, discounted
from monitor.findings.finding import Claim
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule
from monitor.findings.trust import trusted
from monitor.findings.wording import Contrast, percent, rate_name
from monitor.stats.estimates import ESTIMATED, curves, estimate
from monitor.times import HOUR

KIND = "estimated_fairness_gap"
LEAST_ROWS = 100


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(HOUR) or not len(spans := look.hourly_spans):
        return
    rates = [rate for rate in judged_rates(look.config) if rate in ESTIMATED]
    if not rates or not (expected := estimate(spans)):
        yield from rule(look, KIND, {})
        return
    # A group that borrows the population's curve may differ from it.
    own = spans.reference.derived(curves).own
    enough = spans["scores"].sum(axis=-1, keepdims=True) >= LEAST_ROWS
    ours = expected.proportions(rates, sampling=True).where(own[:, None] & enough)
    theirs, factor = baseline_counts(spans, ours), look.dependence(spans, "decisions")
    tolerances = Tolerances(look, spans.slices.slices[: len(own)], rates)
    evidence = compare_proportions(discounted(ours, factor), discounted(theirs, factor), tolerances)
    evidence = evidence.only(trusted(spans, look.findings)[:, None])

    def tell(spot: Spot) -> tuple[str, Contrast]:
        now, rows = Contrast(spot, ours, theirs, factor, factor), spans["scores"][spot.at[:2]].sum()
        opening = (
            f"If scores still mean what they did in the reference, the {rate_name(spot.subject)} of "
            f"{spot.who} is {percent(now.value)} (from {rows:,} predictions) "
            f"against {percent(now.their_value)}"
        )
        return opening, now

    yield from scan_gaps(look, spans, KIND, rates, evidence, tolerances.accepted, tell, measured=False)
