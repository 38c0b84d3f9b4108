"""The catalogue of detectors. Their names are stored with their findings."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from monitor.findings.detectors import (
    drift,
    gaps,
    insufficient,
    performance,
    population,
    quality,
    selection,
    unusable,
)
from monitor.findings.finding import Claim
from monitor.findings.look import Look


class Detector(NamedTuple):
    detect: Callable[[Look], Iterator[Claim]]
    # Whether it also judges each version by itself, against the one before.
    by_version: bool = False


DETECTORS = {
    "gaps": Detector(gaps.detect, by_version=True),
    "performance": Detector(performance.detect, by_version=True),
    "quality": Detector(quality.detect),
    "unusable": Detector(unusable.detect),
    "selection": Detector(selection.detect),
    "drift": Detector(drift.detect),
    "population": Detector(population.detect),
    "insufficient": Detector(insufficient.detect),
}
