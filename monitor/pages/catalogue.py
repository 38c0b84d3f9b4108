"""The catalogue of sections, in the order of the page. One with nothing to show is left out."""

from collections.abc import Callable

from monitor.pages.blocks import Section, Table
from monitor.pages.sections import (
    calibration,
    cohorts,
    drift,
    estimates,
    gaps,
    joint,
    labels,
    pipeline,
    proxies,
    rates,
    review,
    timeline,
    twins,
    versions,
)
from monitor.pages.view import View

SECTIONS: list[Callable[[View], Section | None]] = [
    gaps.section,
    estimates.section,
    timeline.section,
    rates.section,
    cohorts.section,
    drift.section,
    joint.section,
    proxies.section,
    calibration.section,
    versions.section,
    review.section,
    twins.section,
    labels.section,
    pipeline.section,
]


def sections(view: View) -> list[Section]:
    made = [section for make in SECTIONS if (section := make(view))]
    for section in made:
        section.blocks = [each for each in section.blocks if not isinstance(each, Table) or each.rows]
    return [section for section in made if section.blocks or section.warning]
