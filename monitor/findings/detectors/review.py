"""`review_gap`: reviewers' overrides widen a group's gap in selection rate beyond the model's own."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import ratio
from monitor.findings.criteria import Tolerances
from monitor.findings.evidence import compare_values
from monitor.findings.finding import Claim, Facts, nested
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule, scan
from monitor.findings.wording import Difference, points
from monitor.stats.rates import of_baseline

SUBJECTS = ["selection"]


def detect(look: Look) -> Iterator[Claim]:
    if "reviews" not in look.tallies.sheets:
        yield from rule(look, "review_gap", {})
        return
    spans = look.spans
    kept_negative, raised, lowered, kept_positive = np.split(spans["reviews"].astype(float), 4, axis=-1)
    rows = kept_negative + raised + lowered + kept_positive
    model, final = ratio(lowered + kept_positive, rows), ratio(raised + kept_positive, rows)
    before, after = (rate - of_baseline(rate, spans.baselines) for rate in (model, final))
    # Both rates are of the same people, so only the overrides are chance. Six more widen small counts.
    overridden = ratio(raised + lowered + 6, rows + 6)
    unsure = ratio(np.maximum(overridden, overridden[:, :1]) * look.dependence(spans, "decisions"), rows)
    added = np.minimum(np.sign(after) * (after - before), np.abs(after))
    added = np.where(np.abs(after) > np.abs(before), added, 0)
    limit = np.fmax(look.config.fairness.tolerance, Tolerances(look, spans.slices.slices, SUBJECTS).accepted)
    evidence = compare_values(added, unsure + of_baseline(unsure, spans.baselines), limit)

    def describe(spot: Spot) -> Facts:
        now, baseline = Difference(spot), spans.slices.slices[spans.baselines[spot.at[1]]]
        message = (
            f"Human review takes the gap in selection rate between {spot.who} and {baseline} from "
            f"{points(spot.pick(before))} to {points(spot.pick(after))} points{spot.since}, adding "
            f"{now.difference}; of the group's {spot.pick(rows):,.0f} decisions, "
            f"{spot.pick(raised):,.0f} were turned positive and {spot.pick(lowered):,.0f} negative."
        )
        return spot.facts(message, page=False, **now.evidence, baseline=baseline.group)

    yield from scan(look, spans, "review_gap", SUBJECTS, evidence, describe, explains=nested)
