"""The catalogue of detectors. Their names are stored with their findings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from monitor.findings import criteria
from monitor.findings.detectors import (
    calibration,
    concept,
    coverage,
    drift,
    estimated,
    flow,
    gaps,
    insufficient,
    joint,
    performance,
    population,
    proxies,
    quality,
    regression,
    review,
    selection,
    selective,
    unmatched,
    unusable,
)
from monitor.findings.finding import Claim
from monitor.findings.look import Look

BINARY = ("binary",)
CLASSIFIERS = ("binary", "multiclass")


class Detector(NamedTuple):
    detect: Callable[[Look], Iterator[Claim]]
    tasks: tuple[str, ...] = (*CLASSIFIERS, "regression")
    # Whether it also judges each version by itself, against the one before.
    by_version: bool = False


DETECTORS = {
    "selective": Detector(selective.detect, BINARY),  # first, as it says which rates can be known
    "gaps": Detector(partial(gaps.detect, criteria.unmixed), CLASSIFIERS, by_version=True),
    "mixed_gaps": Detector(partial(gaps.detect, criteria.mixed), CLASSIFIERS, by_version=True),
    "calibration": Detector(calibration.detect, BINARY),
    "estimated": Detector(estimated.detect, BINARY),
    "concept": Detector(concept.detect, BINARY),
    "review": Detector(review.detect, BINARY),
    "performance": Detector(performance.detect, CLASSIFIERS, by_version=True),
    "regression": Detector(regression.detect, ("regression",), by_version=True),
    "quality": Detector(quality.detect),
    "unusable": Detector(unusable.detect),
    "selection": Detector(selection.detect, CLASSIFIERS),
    "drift": Detector(drift.detect),
    "joint": Detector(joint.detect),
    "proxies": Detector(proxies.detect),
    "population": Detector(population.detect),
    "flow": Detector(flow.detect),
    "unmatched": Detector(unmatched.detect),
    "coverage": Detector(coverage.detect),
    "insufficient": Detector(insufficient.detect),
}
