"""`insufficient_data`, and the smallest gap that could be found now, so that silence has a meaning."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.catalogue import declare
from monitor.findings.criteria import Tolerances, baseline_counts, dependence, judged_rates
from monitor.findings.evidence import SURE, compare_proportions, discounted
from monitor.findings.finding import Claim, Facts, Key
from monitor.findings.look import Look
from monitor.findings.scan import needed_surprise, rule
from monitor.findings.wording import RATE_NAMES
from monitor.stats.rates import Proportions, proportions
from monitor.tally.slices import Slice
from monitor.times import HOUR
from monitor.words import UNKNOWN

DETECTABLE = declare(
    "detectable_gap",
    "The smallest gap that the last year's data would show half of the time; 1 if none would.",
    *("model", "attribute", "group", "rate"),
)
KIND = "insufficient_data"
# A group cannot be judged while only a gap of this many tolerances would show; it can again below the second.
BLIND, SIGHTED = 5, 4


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(6 * HOUR):
        return
    spans, rates = look.spans, judged_rates(look.config)
    holding = dict(_attributes(look))
    if rates:
        counts = proportions(spans, rates)
        smallest = _smallest_gaps(look, discounted(counts, dependence(look, spans, rates)), rates)
        look.measured[DETECTABLE.name] = [
            ({**spans.slices.labels[position], "rate": rate}, float(smallest[position, column]))
            for position in np.flatnonzero(spans.baselines >= 0)
            for column, rate in enumerate(rates)
        ]
        for column, rate in enumerate(rates):
            holding |= _rate(look, rate, bool(counts.total[-1, 0, column]), smallest[:, column])
    yield from rule(look, KIND, holding)


def _smallest_gaps(look: Look, counts: Proportions, rates: list[str]) -> Floats:
    """[slice, rate], over the longest span."""
    spans = look.spans
    theirs = baseline_counts(spans, counts)
    tolerances = Tolerances(look, spans.slices.slices, rates)
    needed = needed_surprise(look, spans, "fairness_gap", compare_proportions(counts, theirs, tolerances))[-1]
    base = ratio(theirs.hits[-1] + 0.5, theirs.total[-1] + 1)
    limit = np.maximum(*tolerances(base))
    # On the scale of 2 arcsin √p the error does not depend on the rate, so this holds for rare errors too.
    error = np.sqrt(ratio(1, counts.total[-1]) + ratio(1, theirs.total[-1]))
    rare = np.minimum(base, 1 - base)
    angles = [2 * np.arcsin(np.sqrt(np.minimum(share, 1))) for share in (rare, rare + limit)]
    reach = np.maximum(angles[0] + needed * error, angles[1] + SURE * error)
    return np.where(reach < np.pi, np.sin(reach / 2) ** 2 - rare, 1.0)


def _rate(look: Look, rate: str, any_cases: bool, smallest: Floats) -> dict[tuple[Slice, str], Facts]:
    name, spans = RATE_NAMES[rate], look.spans
    if not any_cases:
        why = "no case that it is measured on has come" if spans["outcomes"][-1, 0].any() else "no labels yet"
        return {(Slice(), rate): Facts(f"No group's {name} can be judged: {why}.", "info")}
    holding = {}
    for position in np.flatnonzero((spans.baselines >= 0) & (spans.slices.depth == 1)):
        group, gap = spans.slices.slices[position], float(smallest[position])
        enough = SIGHTED if Key(look.version_name, KIND, group, rate) in look.open else BLIND
        present = spans["decisions"][-1, position].any() or spans["outcomes"][-1, position].any()
        if present and gap > min(enough * look.config.fairness.tolerance, 0.99):
            shows = (
                "no gap would show"
                if gap == 1
                else f"only a gap of {100 * gap:.0f} points or more would show"
            )
            message = (
                f"The {name} of {group} cannot be judged: it or its baseline has so few cases that {shows}."
            )
            holding[group, rate] = Facts(message, "info", {"detectable_gap": gap})
    return holding


def _attributes(look: Look) -> Iterator[tuple[tuple[Slice, str], Facts]]:
    spans = look.spans
    for attribute in look.codebook.attributes:
        name = attribute.name
        sizes = spans["decisions" if attribute.on_predictions else "outcomes"][-1].sum(axis=-1)
        unknown, baseline = (Slice((name,), (group,)) for group in (UNKNOWN, look.baselines.get(name, "")))
        share = (
            float(ratio(sizes[spans.slices.position[unknown]], sizes[0]))
            if unknown in spans.slices.position
            else 0
        )
        if share > (0.4 if Key(look.version_name, KIND, unknown, name) in look.open else 0.5):
            message = (
                f"Fairness by {name} cannot be judged: it is unknown for {share:.0%} of the predictions."
            )
            yield (unknown, name), Facts(message, "info", {"value": share})
        elif attribute.baseline is not None and baseline not in spans.slices.position:
            message = (
                f"Fairness by {name} cannot be judged: its baseline, {baseline.group}, has never been seen."
            )
            yield (baseline, name), Facts(message, "info")
