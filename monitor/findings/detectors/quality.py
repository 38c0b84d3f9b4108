"""`data_quality`: values that are missing, unseen or out of range more often than in the reference."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.arrays import Floats
from monitor.findings.change import Change
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule, scan
from monitor.stats.divergence import Histograms
from monitor.stats.drift import column_sheets
from monitor.stats.rates import Proportions
from monitor.stats.reading import Reading
from monitor.tally.bins import NumericBins

# A rise of this much in the share of bad values is worth waking someone.
LARGE = 0.25


def detect(look: Look) -> Iterator[Claim]:
    spans = look.reference_spans
    if not len(spans):
        return
    # A column that the reference lacks altogether is reported as that.
    sheets = [sheet for sheet in column_sheets(spans) if look.compares(sheet, spans) and sheet.width > 2]
    if not sheets:
        yield from rule(look, "data_quality", {})
        return
    groups = int((spans.slices.depth < 2).sum())
    names = tuple(sheet.name for sheet in sheets)
    now, then = _counts(spans, names, groups), spans.reference.derived(_counts, names, groups)
    change = Change(
        look, spans, "decisions", *(Proportions(each[0] + each[1], each[2]) for each in (now, then))
    )

    def limits(share: Floats) -> tuple[Floats, Floats]:
        return share, np.array(look.config.findings.quality)

    def describe(spot: Spot) -> Facts:
        missing, unseen = (
            spot.pick(now[i] / np.maximum(now[2], 1) - then[i] / np.maximum(then[2], 1)) for i in (0, 1)
        )
        strange = "out of range" if isinstance(sheets[spot.at[2]].bins, NumericBins) else "an unseen category"
        problem = (
            "missing"
            if unseen < missing / 10
            else strange
            if missing < unseen / 10
            else f"missing or {strange}"
        )
        return change.facts(
            spot, f"For {spot.who}, the share of {spot.subject} that is {problem}", page=spot.at_least > LARGE
        )

    def habit() -> Floats:
        return change.habit(np.concatenate([look.habit(spans, sheet.name) for sheet in sheets], axis=-1))

    subjects = [str(sheet.column) for sheet in sheets]
    yield from scan(
        look, spans, "data_quality", subjects, change.evidence(limits, habit, rises_only=True), describe
    )


def _counts(reading: Reading, names: Sequence[str], groups: int) -> Floats:
    """[missing | unseen | all, ..., slice, column]"""
    sheets = [reading.sheets[name] for name in names]
    layout = Histograms([sheet.width for sheet in sheets])
    counts = np.concatenate([reading[name][..., :groups, :] for name in names], axis=-1)
    unseen = [sheet.bins.unseen if sheet.bins else [] for sheet in sheets]
    chosen = [start + bin for start, bins in zip(layout.starts.tolist(), unseen, strict=True) for bin in bins]
    strange = Histograms([len(bins) for bins in unseen]).sum(counts[..., chosen])
    return np.array(
        [counts[..., layout.starts + layout.widths - 1], strange, layout.sum(counts)], dtype=float
    )
