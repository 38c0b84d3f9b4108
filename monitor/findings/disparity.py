"""What the detectors that compare a group with its baseline have in common."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from monitor.arrays import Floats
from monitor.findings.causes import likely_causes
from monitor.findings.criteria import needs_labels
from monitor.findings.evidence import Evidence
from monitor.findings.finding import Claim, Clears, Facts, nested
from monitor.findings.look import Look, Spans
from monitor.findings.scan import Spot, scan
from monitor.findings.wording import Difference
from monitor.stats.gaps import gaps, intervals, rates_of
from monitor.stats.intervals import Z95

# A gap is large when even the lower end of its interval is this many tolerances.
LARGE = 2


def scan_gaps(
    look: Look,
    spans: Spans,
    kind: str,
    subjects: Sequence[str],
    evidence: Evidence,
    accepted: Floats,
    tell: Callable[[Spot], tuple[str, Difference]],
    *,
    portion: float = 1.0,
    measured: bool = True,
) -> Iterator[Claim]:
    """`tell` gives the start of the sentence, up to the baseline's name. `accepted` is [slice, subject]."""

    def describe(spot: Spot) -> Facts:
        opening, now = tell(spot)
        baseline = spans.slices.slices[spans.baselines[spot.at[1]]]
        novelty, history = _history(spot, now)
        from_labels = measured and needs_labels(spot.subject)
        causes = likely_causes(spot, labelled=from_labels and spans is look.spans)
        message = (
            f"{opening} for {baseline}{spot.since}, a gap of {now.difference}"
            + (
                ""
                if np.isnan(accepted[spot.at[1:]])
                else f", beyond the accepted {now.spell(now.tolerance)[1:]}"
            )
            + history
            + (f"; likely cause: {causes[0].text}." if causes else ".")
        )
        timely = measured and not (from_labels and look.labels_are_late)
        floor = 0 if look.config.task == "regression" else look.config.fairness.tolerance / 10
        large = spot.at_least > max(LARGE * now.tolerance, floor)
        return spot.facts(
            message,
            page=novelty == "new" and timely and large,
            **now.evidence,
            baseline=baseline.group,
            novelty=novelty,
            causes=[cause._asdict() for cause in causes],
        )

    known = ~np.isnan(accepted)
    yield from scan(
        look, spans, kind, subjects, evidence, describe, explains=nested, known=known, portion=portion
    )
    for key in look.open:
        if key.kind == kind and spans.baselines[spans.slices.position.get(key.slice, 0)] < 0:
            yield Clears(key, "the group is now the baseline, or has none")


def _history(spot: Spot, now: Difference) -> tuple[str, str]:
    """Whether the gap is `new`, `old` or of `unknown` age, and a clause that says so."""
    look = spot.look
    if look.is_timeless or spot.subject not in rates_of(look.config):
        return "unknown", ""
    before = gaps(look.before, intervals(look.before, [spot.subject]))
    gap, low, high = (float(values[spot.at[1], 0]) for values in before)
    sign = np.sign(now.gap)
    least, most = sorted((sign * low, sign * high))
    growth = abs(now.gap) - sign * gap
    error = np.hypot(most - sign * gap, abs(now.gap) - min(abs(now.lower), abs(now.upper))) / Z95
    # The span was chosen for the size of its gap, so a gap that was there before must grow by far more.
    if growth > (max(4.5 * error, now.tolerance) if least > 0 else 3 * error):
        word = "wider than" if least > now.tolerance else "new: it was not"
        return "new", f"; it is {word} in {look.before_name} ({now.with_unit(gap)})"
    if least > 0:
        return "old", f"; it was already in {look.before_name} ({now.with_unit(gap)})"
    return "unknown", f"; {look.before_name} cannot say whether it is new"
