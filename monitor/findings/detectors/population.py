"""`population_shift`: a group's share has changed, it has vanished, or its attribute has stopped arriving."""

from collections.abc import Callable, Iterator

import numpy as np

from monitor.arrays import Floats
from monitor.findings.change import Change
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, scan
from monitor.stats.habits import MIX
from monitor.stats.rates import Proportions
from monitor.stats.reading import Reading
from monitor.tally.slices import Slice
from monitor.words import UNKNOWN

# A group that was rare or absent must gain this much, whatever the factor.
LEAST_GAIN = 0.01


def detect(look: Look) -> Iterator[Claim]:
    spans = look.reference_spans
    if not len(spans):
        return
    change = Change(look, spans, "decisions", _shares(look, spans), _shares(look, spans.reference))
    unknown = np.array(
        [[each.groups == (UNKNOWN,)] for each in spans.slices.slices[: len(change.theirs.hits)]]
    )
    factor = look.config.findings.population

    def limits(share: Floats) -> tuple[Floats, Floats]:
        fall = share - share / (share + factor * (1 - share))
        rise = factor * share / (factor * share + 1 - share) - share
        return np.where(unknown, 1, fall), np.maximum(
            rise, np.where(unknown, look.config.findings.quality, LEAST_GAIN)
        )

    def describe(spot: Spot) -> Facts:
        if spot.slice.groups == (UNKNOWN,):
            what = f"The share of predictions that arrive without {spot.slice.attribute}"
            return change.facts(spot, what, page=spot.at_least > 0.5)
        remark = ": the group has vanished" if not spot.pick(change.ours.hits) else ""
        return change.facts(spot, f"The share of {spot.who} among predictions", page=False, remark=remark)

    evidence = change.evidence(limits, lambda: look.habit(spans, MIX))
    yield from scan(look, spans, "population_shift", ["share"], evidence, describe, explains=_mirror(spans))


def _mirror(reading: Reading) -> Callable[[Slice, Slice], bool]:
    """Where an attribute has two groups, one's gain is the other's loss."""
    partitions = reading.slices.partitions
    return lambda ours, theirs: (
        ours.attribute == theirs.attribute and len(partitions.get(ours.attribute, ())) == 2
    )


def _shares(look: Look, reading: Reading) -> Proportions:
    """`unknown` among everyone, and each other group among those whose attribute is known."""
    sizes = reading["decisions"].sum(axis=-1).astype(float)
    totals = np.zeros_like(sizes)
    for attribute in look.codebook.attributes:
        members = reading.slices.partitions.get(attribute.name, np.zeros(0, dtype=int))
        unknown = reading.slices.position.get(Slice((attribute.name,), (UNKNOWN,)))
        known = members[members != unknown]
        totals[..., known] = sizes[..., known].sum(axis=-1, keepdims=True)
        # An attribute that comes after the prediction is unknown for every recent one.
        if unknown is not None and attribute.on_predictions:
            totals[..., unknown] = sizes[..., 0]
    return Proportions(np.minimum(sizes, totals)[..., None], totals[..., None])
