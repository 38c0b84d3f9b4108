"""`multivariate_drift`: the mean of each group's coordinates against its own reference.

Once they are whitened, the squared distance between the means is on PSI's scale, and has its tolerance.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.findings.evidence import Effect, Evidence, chi_square_surprise
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, rule, scan
from monitor.stats.intervals import Z95
from monitor.stats.joint import correlations, joint_means
from monitor.stats.reading import Reading
from monitor.tally.basis import Basis
from monitor.times import HOUR

KIND = "multivariate_drift"
# The mean of fewer rows is far from normal in the directions that few people take.
LEAST_ROWS = 300


def detect(look: Look) -> Iterator[Claim]:
    sheet = look.tallies.sheets.get("joint")
    if sheet is None or sheet.basis is None:
        yield from rule(look, KIND, {})
        return
    spans, basis = look.reference_spans, sheet.basis
    if not len(spans) or not look.first_in(HOUR // 2) or not look.compares(sheet, spans):
        return
    (now, rows), (then, reference_rows) = joint_means(spans), joint_means(spans.reference)
    spreads = [basis.spreads.get(str(each), (np.nan, np.nan)) for each in spans.slices.slices[: len(then)]]
    trace, squares = np.array(spreads).T[..., None]
    squared = (((now - then)[..., basis.tested] @ basis.whitener) ** 2).sum(axis=-1, keepdims=True)
    variance = _variance(look, spans, rows) + _variance(look, spans.reference, reference_rows)
    freedom, tolerance = trace**2 / squares, look.config.drift.tolerance

    def effect() -> Effect:
        size = np.sqrt(np.maximum(squared - trace * variance, 0))
        error = np.sqrt(squares * variance * (1 / trace + variance / (2 * np.maximum(size**2, tolerance))))
        # A feature that moves shows in several coordinates, so somewhat further than in its own histogram.
        habits = np.array([look.habit(spans, f"column:{name}") for name in basis.bins])
        slack = 1.5 * (np.linalg.norm(habits, axis=0) if look.knows_habits else habits.max(axis=0))
        return Effect(size, error, 1.5 * error, np.array(tolerance**0.5), slack)

    def describe(spot: Spot) -> Facts:
        size, error = spot.pick(spot.effect.size), Z95 * spot.pick(spot.effect.inward)
        value, lower, upper = size**2, max(size - error, 0) ** 2, (size + error) ** 2
        total, other_total = round(rows[spot.at[:2]]), round(reference_rows[spot.at[1]])
        changed = _changed(basis, now[spot.at[:2]], then[spot.at[1]], spot.pick(variance))
        told = [f"{a} and {b} is {ours:+.2f}, and was {theirs:+.2f}" for a, b, ours, theirs in changed]
        message = (
            f"Taken together, the features have drifted for {spot.who}{spot.since}: {value:.2f} on PSI's "
            f"scale (95% interval {lower:.2f} to {upper:.2f}) on {total:,} predictions against "
            f"{other_total:,} in the reference"
            + (f"; the correlation of {'; that of '.join(told)}." if told else ".")
        )
        evidence = {
            "value": value,
            "lower": lower,
            "upper": upper,
            "total": total,
            "other_total": other_total,
        }
        return spot.facts(message, page=False, **evidence, tolerance=tolerance, correlations=changed)

    surprise = chi_square_surprise(squared / (trace * variance) * freedom, freedom)
    yield from scan(look, spans, KIND, ["features"], Evidence(surprise, effect, sides=1), describe)


def _variance(look: Look, reading: Reading, rows: Floats) -> Floats:
    """So many coordinates would notice a small error in the dependence, so it gets a wider margin."""
    independent = rows[..., None] / (1.3 * look.dependence(reading, "decisions") - 0.3)
    return ratio(1, independent * (independent >= LEAST_ROWS))


def _changed(basis: Basis, now: Floats, then: Floats, variance: float) -> list[tuple[str, str, float, float]]:
    """The pairs whose correlation has changed the most, and clearly (Fisher's z)."""
    ours, theirs = correlations(basis, now), correlations(basis, then)
    apart = np.nan_to_num(np.abs(np.subtract(*np.arctanh(np.clip([ours, theirs], -0.99, 0.99)))))
    clear = (pair for pair in np.argsort(-apart) if apart[pair] > max(0.2, 4 * variance**0.5))
    names, (first, second) = basis.correlated, basis.pairs
    return [(names[first[i]], names[second[i]], float(ours[i]), float(theirs[i])) for i in islice(clear, 3)]
