"""`proxy_growth`: a column tells a group from the rest of its attribute better than in the reference."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats
from monitor.findings.evidence import compare_values
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import SLOW, Look
from monitor.findings.scan import Spot, rule, scan
from monitor.findings.wording import Difference, percent
from monitor.stats.drift import coarse, column_sheets
from monitor.stats.proxies import revealed
from monitor.stats.reading import Reading
from monitor.tally.sheet import Sheet
from monitor.words import UNKNOWN

LEAST_ROWS = 200


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(SLOW) or not len(spans := look.reference_spans):
        return
    sheets = [sheet for sheet in column_sheets(spans) if look.compares(sheet, spans)]
    if not sheets:
        yield from rule(look, "proxy_growth", {})
        return
    (now, unsure), (then, reference_unsure) = (
        _revealed(look, each, sheets) for each in (spans, spans.reference)
    )
    slack = np.concatenate([look.habit(spans, sheet.name) for sheet in sheets], axis=-1) / 4
    limit = np.array(look.config.findings.proxy)
    evidence = compare_values(now - then, unsure + reference_unsure, limit, slack, rises_only=True)

    def describe(spot: Spot) -> Facts:
        change, rows = Difference(spot), spans["decisions"][spot.at[0], 0].sum()
        message = (
            f"{spot.subject} has become a stronger proxy for {spot.who}{spot.since}: it reveals "
            f"{percent(spot.pick(now))} of who is in the group, on {rows:,} predictions, against "
            f"{percent(spot.pick(then))} in the reference, a rise of {change.difference}."
        )
        return spot.facts(message, page=False, **change.evidence)

    subjects = [str(sheet.column) for sheet in sheets]
    yield from scan(
        look,
        spans,
        "proxy_growth",
        subjects,
        evidence,
        describe,
        explains=lambda a, b: a.attribute == b.attribute,
    )


def _revealed(look: Look, reading: Reading, sheets: list[Sheet]) -> tuple[Floats, Floats]:
    """[..., group, column]: the coefficient of each group against everyone else, and its variance."""
    groups = [each for each in reading.slices.slices if len(each.attributes) < 2]
    parts = [coarse(reading, sheet)[..., : len(groups), :] for sheet in sheets]
    # Columns of about the same width are worked out together, padded with empty bins.
    found = np.zeros((2, *parts[0].shape[:-1], len(sheets)))
    for wide in (False, True):
        if chosen := [i for i, part in enumerate(parts) if (part.shape[-1] > 16) == wide]:
            counts = np.zeros((*found.shape[1:-1], len(chosen), max(parts[i].shape[-1] for i in chosen)))
            for place, i in enumerate(chosen):
                counts[..., place, : parts[i].shape[-1]] = parts[i]
            table = np.stack([counts, counts[..., :1, :, :] - counts], axis=-2)
            enough = table.sum(axis=-1).min(axis=-1) >= LEAST_ROWS
            found[..., chosen] = np.where(enough, revealed(table), np.nan)
    found[..., [each.groups == (UNKNOWN,) for each in groups], :] = np.nan
    return found[0], found[1] * look.dependence(reading, "decisions")
