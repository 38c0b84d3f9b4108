"""`insufficient_data`, and the smallest gap that could be found now, so that silence has a meaning."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.catalogue import declare
from monitor.findings.criteria import (
    MIXED,
    Comparison,
    Tolerances,
    baseline_counts,
    dependence,
    judged_rates,
    mixed,
    portion,
    unmixed,
)
from monitor.findings.detectors import regression
from monitor.findings.evidence import SURE, compare_proportions, discounted
from monitor.findings.finding import Claim, Facts, Key
from monitor.findings.look import Look
from monitor.findings.scan import needed_surprise, rule
from monitor.findings.wording import amount, rate_name
from monitor.stats.means import means
from monitor.stats.rates import of_baseline, proportions
from monitor.stats.visibility import OTHER_OUTCOME, hidden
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
    holding, measured = dict(_attributes(look)), []
    for rate, cases, smallest, tolerance in _judged(look):
        labels = look.spans.slices.labels
        measured += [
            ({**labels[i], "rate": rate}, float(smallest[i]))
            for i in np.flatnonzero(look.spans.baselines >= 0)
        ]
        holding |= (
            _groups(look, rate, smallest, tolerance) if cases else {(Slice(), rate): _no_cases(look, rate)}
        )
    look.measured[DETECTABLE.name] = measured
    yield from rule(look, KIND, holding)


def _judged(look: Look) -> Iterator[tuple[str, bool, Floats, float]]:
    """Each rate, whether there are any cases of it, each slice's smallest gap, and the tolerance."""
    rates, nothing = judged_rates(look.config), np.ones(len(look.spans.slices))
    found: dict[str, tuple[bool, Floats]] = {}
    tolerance = look.config.fairness.tolerance
    if look.config.task == "regression" and rates:
        tolerance, values = regression.tolerance(look), means(look.spans, rates)
        unsure = regression.variance(values, dependence(look, look.spans, rates))[-1]
        smallest = tolerance + SURE * np.sqrt(unsure + of_baseline(unsure, look.spans.baselines))
        found = {rate: (bool(values.total[-1, 0, i]), smallest[:, i]) for i, rate in enumerate(rates)}
    elif rates:
        for each in filter(None, (unmixed(look), mixed(look))):
            for column, rate in enumerate(each.rates):
                cases = each.counts.total[:, 0, column]
                found[rate] = bool(cases.any()), _smallest_gaps(look, each, int(cases.argmax()))[:, column]
    for rate in rates:
        yield rate, *found.get(rate, (False, nothing)), tolerance


def _smallest_gaps(look: Look, comparison: Comparison, span: int) -> Floats:
    """[slice, rate]"""
    spans, rates, counts = comparison
    counts = discounted(counts, dependence(look, spans, rates))
    theirs = baseline_counts(spans, counts)
    tolerances = Tolerances(look, spans.slices.slices, rates)
    evidence = compare_proportions(counts, theirs, tolerances)
    needed = needed_surprise(look, spans, "fairness_gap", evidence, portion(look.config, rates))[span]
    base = ratio(theirs.hits[span] + 0.5, theirs.total[span] + 1)
    limit = np.maximum(*tolerances(base))
    # On the scale of 2 arcsin √p the error does not depend on the rate, so this holds for rare errors too.
    error = np.sqrt(ratio(1, counts.total[span]) + ratio(1, theirs.total[span]))
    rare = np.minimum(base, 1 - base)
    angles = [2 * np.arcsin(np.sqrt(np.minimum(share, 1))) for share in (rare, rare + limit)]
    reach = np.maximum(angles[0] + needed * error, angles[1] + SURE * error)
    return np.where(reach < np.pi, np.sin(reach / 2) ** 2 - rare, 1.0)


def _no_cases(look: Look, rate: str) -> Facts:
    spans = look.spans
    if not spans["outcomes"][-1, 0].any():
        why = "no labels yet"
    elif spans.lacks(OTHER_OUTCOME).any():
        why = "only one of the two outcomes has been reported"
    elif spans.derived(hidden).any() and not proportions(spans, [rate]).total[-1, 0].any():
        why = "outcomes are known for one decision only"
    elif rate in MIXED and proportions(spans, [rate]).total[-1, 0].any():
        why = "no cohort has all its labels yet, and those that come first may favour one outcome"
    else:
        why = "no case that it is measured on has come"
    return Facts(f"No group's {rate_name(rate)} can be judged: {why}.", "info")


def _groups(look: Look, rate: str, smallest: Floats, tolerance: float) -> dict[tuple[Slice, str], Facts]:
    spans, holding, shares = look.spans, {}, look.config.task != "regression"
    for position in np.flatnonzero((spans.baselines >= 0) & (spans.slices.depth == 1)):
        group, gap = spans.slices.slices[position], float(smallest[position])
        enough = SIGHTED if Key(look.version_name, KIND, group, rate) in look.open else BLIND
        present = spans["decisions"][-1, position].any() or spans["outcomes"][-1, position].any()
        blind = gap == 1 if shares else np.isnan(gap)
        if present and (blind or gap > enough * tolerance):
            size = f"{100 * gap:.0f} points" if shares else amount(gap)[1:]
            shows = "no gap would show" if blind else f"only a gap of {size} or more would show"
            why = f"it or its baseline has so few cases that {shows}"
            message = f"The {rate_name(rate)} of {group} cannot be judged: {why}."
            holding[group, rate] = Facts(message, "info", {} if np.isnan(gap) else {"detectable_gap": gap})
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
