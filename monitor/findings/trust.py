"""Estimates without labels hold only while scores mean what they meant in the reference."""

from collections.abc import Iterable

import numpy as np

from monitor.arrays import Mask
from monitor.catalogue import declare
from monitor.findings.finding import Finding
from monitor.stats.reading import Reading

TRUSTED = declare(
    "estimates_trusted",
    "0 while `concept_drift` is open for the group or its baseline, whose estimates are then unsound.",
    *("model", "attribute", "group"),
)


def trusted(reading: Reading, findings: Iterable[Finding]) -> Mask:
    """[slice], for the population and the groups."""
    drifted = [each.key.slice for each in findings if each.key.kind == "concept_drift"]
    groups = [each for each in reading.slices.slices if len(each.attributes) < 2]
    sound = np.array([not any(other.contains(group) for other in drifted) for group in groups])
    baselines = reading.baselines[: len(groups)]
    return np.asarray(sound & (sound[baselines] | (baselines < 0)))
