"""What else changed for a group while its gap opened. These are leads, not proof.

Strengths are on the scale of the root of PSI. What changed for everyone counts half, as it explains less of a
difference between groups.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.arrays import ratio
from monitor.findings.evidence import HistogramTest
from monitor.findings.look import Spans
from monitor.findings.scan import Spot
from monitor.findings.wording import percent
from monitor.stats.divergence import Histograms
from monitor.stats.drift import coarse, column_sheets
from monitor.stats.rates import proportions
from monitor.tally.slices import Slice
from monitor.times import HOUR, moment

MOST = 5
_SURE = 3


class Cause(NamedTuple):
    strength: float
    cause: str
    subject: str
    text: str


def likely_causes(spot: Spot, *, labelled: bool) -> list[Cause]:
    """The strongest first. `labelled` says that the spot's span is one of labels, not of predictions."""
    look, span = spot.look, spot.at[0]
    if look.is_timeless:
        return []
    start, end = int(spot.spans.starts[span]), int(spot.spans.ends[span])
    known = look.between(start, end)
    made = look.between(start - look.label_delay, end - look.label_delay) if labelled else known
    if not len(made):
        return []
    found = [
        *_features(spot, made),
        *_versions(spot, made),
        *(_labels(spot, made, known) if labelled else ()),
    ]
    return sorted(found, reverse=True)[:MOST]


def _features(spot: Spot, made: Spans) -> Iterator[Cause]:
    look, positions = spot.look, made.slices.position
    # Features are tallied by single attribute, so an intersection answers for its groups.
    groups = [
        Slice((name,), (group,)) for name, group in zip(spot.slice.attributes, spot.slice.groups, strict=True)
    ]
    ours = [positions[group] for group in groups]
    factors = (
        look.dependence(made, "decisions").reshape(()),
        look.dependence(made.reference, "decisions").reshape(()),
    )
    for sheet in column_sheets(made):
        if sheet.column == "score" or look.compared_from(str(sheet.column)) > look.time:
            continue
        now, then = coarse(made, sheet)[0], coarse(made.reference, sheet)
        layout = Histograms([now.shape[-1]])
        test = HistogramTest(layout, now[ours], then[ours], factors)
        others = HistogramTest(layout, now[:1] - now[ours], then[:1] - then[ours], factors).distance()[0]
        size = np.where(test.surprise() > _SURE, test.distance()[0], 0)[:, 0]
        strength = size - np.fmin(np.nan_to_num(others[:, 0]), size) / 2
        if size[best := int(strength.argmax())] > 0.1:
            text = f"{sheet.column} has drifted for {groups[best]} (PSI {size[best] ** 2:.2f})"
            yield Cause(float(strength[best]), "feature", str(sheet.column), text)


def _versions(spot: Spot, made: Spans) -> Iterator[Cause]:
    start, end = int(made.starts[0]), int(made.ends[0])
    reach = 2 * max(end - start, HOUR)
    versions = [each for each in spot.look.codebook.versions.live if not each.is_shadow]
    for version in versions[1:]:
        if start - reach < version.first < end and spot.look.version in (None, version):
            text = f"version {version.name} began serving at {moment(version.first)}"
            yield Cause(0.5 * (1 - abs(version.first - start) / reach), "version", version.name, text)


def _labels(spot: Spot, made: Spans, known: Spans) -> Iterator[Cause]:
    before, pair = spot.look.before, [spot.at[1], int(made.baselines[spot.at[1]])]
    labels = np.array([known["outcomes"][0, pair].sum(axis=-1), before["outcomes"][pair].sum(axis=-1)])
    shares = ratio(labels, [made["decisions"][0, pair].sum(axis=-1), before["decisions"][pair].sum(axis=-1)])
    now, then = ratio(shares[:, 0], shares[:, 1])
    change = abs(np.log(max(now, 1e-3) / (then if then > 0 else 1)))
    if change > max(_SURE * np.sqrt(np.nansum(ratio(1, labels))), 0.1):
        text = f"it now gets {now:.2f} times as many labels per prediction as its baseline"
        yield Cause(float(min(change, 1)), "label_coverage", "label", text)
    if spot.look.config.task != "binary":
        return
    hits, total = np.array(
        [np.reshape(proportions(each, ["prevalence"]), (2, -1))[:, pair] for each in (known, before)]
    ).transpose(1, 0, 2)
    rates = ratio(hits, total)
    ours, theirs = np.subtract(*(2 * np.arcsin(np.sqrt(rates))))
    # A delay that depends on the outcome moves the baseline's rate as well.
    if (change := min(abs(ours), abs(ours - theirs))) > max(_SURE * np.sqrt(ratio(1, total).sum()), 0.1):
        text = f"its base rate is {percent(rates[0, 0])}, and was {percent(rates[1, 0])}"
        yield Cause(float(change), "base_rate", "prevalence", text)
