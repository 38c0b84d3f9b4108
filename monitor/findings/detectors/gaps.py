"""`fairness_gap`: each group's rates against its baseline's, over the same span."""

from collections.abc import Iterator

import numpy as np

from monitor.findings.criteria import Tolerances, baseline_counts, dependence, judged_rates
from monitor.findings.evidence import compare_proportions, discounted
from monitor.findings.finding import Claim, Clears, Facts, nested
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule, scan
from monitor.findings.wording import RATE_NAMES, Contrast, points
from monitor.stats.intervals import Z95, newcombe, wilson
from monitor.stats.rates import proportions

# A gap is large when even the lower end of its interval is this many tolerances.
LARGE = 2


def detect(look: Look) -> Iterator[Claim]:
    spans, rates = look.spans, judged_rates(look.config)
    if not rates:
        yield from rule(look, "fairness_gap", {})
        return
    ours = proportions(spans, rates)
    theirs, factor = baseline_counts(spans, ours), dependence(look, spans, rates)
    tolerances = Tolerances(look, spans.slices.slices, rates)
    evidence = compare_proportions(discounted(ours, factor), discounted(theirs, factor), tolerances)

    def describe(spot: Spot) -> Facts:
        contrast = Contrast(spot, ours, theirs, factor, factor)
        baseline = spans.slices.slices[spans.baselines[spot.at[1]]]
        novelty, history = _history(spot, contrast)
        accepted = not np.isnan(tolerances.accepted[spot.at[1:]])
        message = (
            f"The {RATE_NAMES[spot.subject]} of {spot.who} is {contrast.ours} against {contrast.theirs} for "
            f"{baseline}{spot.since}, a gap of {contrast.difference}"
            + (f", beyond the accepted {100 * contrast.tolerance:.1f}" if accepted else "")
            + f"{history}."
        )
        timely = spot.subject == "selection" or not look.labels_are_late
        large = (
            spot.at_least > LARGE * contrast.tolerance and spot.at_least > look.config.fairness.tolerance / 10
        )
        page = novelty == "new" and timely and large
        return spot.facts(message, page=page, **contrast.evidence, baseline=baseline.group, novelty=novelty)

    known = ~np.isnan(tolerances.accepted)
    yield from scan(look, spans, "fairness_gap", rates, evidence, describe, explains=nested, known=known)
    for key in look.open:
        if spans.baselines[spans.slices.position.get(key.slice, 0)] < 0:
            yield Clears(key, "the group is now the baseline, or has none")


def _history(spot: Spot, now: Contrast) -> tuple[str, str]:
    """Whether the gap is `new`, `old` or of `unknown` age, and a clause that says so."""
    look, (_, position, _) = spot.look, spot.at
    if look.tallies.state.latest <= 1:
        return "unknown", ""
    counts = proportions(look.before, [spot.subject])
    ours, theirs = (
        wilson(counts.hits[i, 0], counts.total[i, 0]) for i in (position, spot.spans.baselines[position])
    )
    gap, low, high = (float(value) for value in newcombe(ours, theirs))
    sign = np.sign(now.gap)
    least, most = sorted((sign * low, sign * high))
    growth = abs(now.gap) - sign * gap
    error = np.hypot(most - sign * gap, abs(now.gap) - min(abs(now.lower), abs(now.upper))) / Z95
    # The span was chosen for the size of its gap, so a gap that was there before must grow by far more.
    if growth > max(4.5 * error, now.tolerance) if least > 0 else growth > 3 * error:
        word = "wider than" if least > now.tolerance else "new: it was not"
        return "new", f"; it is {word} in {look.before_name} ({points(gap)})"
    if least > 0:
        return "old", f"; it was already in {look.before_name} ({points(gap)})"
    return "unknown", f"; {look.before_name} cannot say whether it is new"
