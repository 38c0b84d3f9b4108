"""`feature_drift`, and `prediction_drift` of the score: each group against its own reference."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.arrays import Ints
from monitor.findings.evidence import Effect, Evidence, HistogramTest
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule, scan
from monitor.findings.wording import percent
from monitor.stats.divergence import Histograms
from monitor.stats.drift import coarse, column_sheets
from monitor.stats.intervals import Z95
from monitor.stats.reading import Reading
from monitor.tally.sheet import Sheet

GROSS_PSI = 1.0


def detect(look: Look) -> Iterator[Claim]:
    spans = look.reference_spans
    if not len(spans):
        return
    sheets = [sheet for sheet in column_sheets(spans) if look.compares(sheet, spans)]
    for kind, watched in (
        ("prediction_drift", [sheet for sheet in sheets if sheet.column == "score"]),
        ("feature_drift", [sheet for sheet in sheets if sheet.column != "score"]),
    ):
        yield from _scan(look, kind, watched) if watched else rule(look, kind, {})


def _scan(look: Look, kind: str, sheets: Sequence[Sheet]) -> Iterator[Claim]:
    spans = look.reference_spans
    depth = spans.slices.depth
    count = len(depth) if look.config.drift.intersections else int((depth < 2).sum())

    def values(reading: Reading) -> list[Ints]:
        # Missing values are `data_quality`'s business.
        return [coarse(reading, sheet)[..., :count, :-1] for sheet in sheets]

    parts = values(spans)
    layout = Histograms([part.shape[-1] for part in parts])
    current, reference = np.concatenate(parts, axis=-1), np.concatenate(values(spans.reference), axis=-1)
    factors = look.dependence(spans, "decisions"), look.dependence(spans.reference, "decisions")
    test = HistogramTest(layout, current, reference, factors)

    def effect() -> Effect:
        size, error = test.distance()
        slack = np.concatenate([look.habit(spans, sheet.name) for sheet in sheets], axis=-1)
        if not look.knows_habits:
            # A daily cycle would move everyone else as well.
            others = HistogramTest(layout, current[:, :1] - current, reference[:1] - reference, factors)
            slack = np.fmin(slack, np.add(*others.distance()))
        limit = look.config.drift.tolerance**0.5
        return Effect(size, error, test.error_at(limit), np.array(limit), slack)

    def describe(spot: Spot) -> Facts:
        span, position, column = spot.at
        size, error = spot.pick(spot.effect.size), Z95 * spot.pick(spot.effect.inward)
        psi, lower, upper = size**2, max(size - error, 0) ** 2, (size + error) ** 2
        rows, reference_rows = round(spot.pick(test.rows)), round(spot.pick(test.reference_rows))
        bins = slice(layout.starts[column], layout.starts[column] + layout.widths[column])
        message = (
            f"The {'score' if kind == 'prediction_drift' else f'feature {spot.subject}'} has drifted for "
            f"{spot.who}{spot.since}: PSI {psi:.2f} (95% interval {lower:.2f} to {upper:.2f}) on {rows:,} "
            f"predictions against {reference_rows:,} in the reference; "
            f"{_largest_change(sheets[column], current[span, position, bins], reference[position, bins])}."
        )
        evidence = {
            "value": psi,
            "lower": lower,
            "upper": upper,
            "total": rows,
            "other_total": reference_rows,
        }
        return spot.facts(message, page=lower > GROSS_PSI, **evidence, tolerance=look.config.drift.tolerance)

    subjects = [str(sheet.column) for sheet in sheets]
    yield from scan(look, spans, kind, subjects, Evidence(test.surprise(), effect, sides=1), describe)


def _largest_change(sheet: Sheet, current: Ints, reference: Ints) -> str:
    assert sheet.bins is not None
    now, then = current / current.sum(), reference / reference.sum()
    grown = int((now - then).argmax())
    return f"{percent(now[grown])} are now {sheet.bins.describe(grown)}, against {percent(then[grown])}"
