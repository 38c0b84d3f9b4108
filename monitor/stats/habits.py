"""How far the reference strays from itself within a day, and from one day to the next.

Traffic at night differs from traffic at noon, and Sundays from Mondays. A span of hours is compared with the
whole reference only as strictly as the reference's own hours would pass.
"""

import msgspec
import numpy as np

from monitor.arrays import Floats, Ints, Numbers, ratio
from monitor.stats.divergence import Histograms
from monitor.tally.levels import Run
from monitor.tally.sheet import Sheet
from monitor.tally.tallies import ALL_VERSIONS, Tallies
from monitor.times import DAY, HOUR, MINUTE, ceil_to, floor_to

# Habits are measured on the end of a longer reference.
LONGEST = 15 * DAY
# The habit of the mix of groups, beside those of the sheets.
MIX = "mix"
# Chance alone does not give any of a few thousand pieces this many standard errors.
_SURE = 4.5
_MOST_DISPERSION = 30.0


class Habits(msgspec.Struct):
    """Distances are square roots of PSI, by sheet."""

    covers: int = 0
    within_day: dict[str, float] = {}
    between_days: dict[str, float] = {}
    dispersion: float = 1.0


def sheets(tallies: Tallies) -> list[Sheet]:
    return [
        sheet for name, sheet in tallies.sheets.items() if sheet.column or name in ("decisions", "outcomes")
    ]


def measure(tallies: Tallies, start: int, end: int) -> Habits:
    start = max(start, end - LONGEST)
    habits = Habits(covers=end - start)
    for name in (sheet.name for sheet in sheets(tallies)):
        fine = tallies.buckets(name, ALL_VERSIONS, Run(5 * MINUTE, floor_to(start, DAY), ceil_to(end, DAY)))
        # A learnt reference ends in the middle of the stream.
        fine[len(fine) - (ceil_to(end, DAY) - ceil_to(end, 5 * MINUTE)) // (5 * MINUTE) :] = 0
        _note(habits, name, fine[:, 0])
        if name == "decisions":
            groups = fine.sum(axis=-1)[:, tallies.slices(name).depth == 1]
            for members in tallies.slices(name).partitions.values():
                if members.max() <= groups.shape[1]:
                    _note(habits, MIX, groups[:, members - 1])
            habits.dispersion = dispersion(_pieces(fine.sum(axis=-1), HOUR), tallies.slices(name).partitions)[
                0
            ]
    return habits


def dispersion(buckets: Ints, partitions: dict[str, Ints]) -> tuple[float, float]:
    """How many rows at least say as much as one independent row, and the degrees of freedom behind that.

    `buckets` is [bucket, slice]. Re-scoring the same people makes the mix of groups vary more than chance
    between neighbouring buckets. No fault of the model does.
    """
    buckets = buckets[buckets[:, 0] > 0]
    if len(buckets) < 2 or not partitions:
        return 1.0, 0.0
    cells = buckets[:, max(partitions.values(), key=len)].astype(float)
    before, after = cells[:-1], cells[1:]
    both = before + after
    share = ratio(before.sum(axis=1), both.sum(axis=1))[:, None]
    squares = np.nansum(ratio((before - share * both) ** 2, share * (1 - share) * both), axis=1)
    freedom = np.maximum((both > 0).sum(axis=1) - 1, 0)
    if not freedom.any():
        return 1.0, 0.0
    # A real change in the mix spoils one pair, so no pair may count for much more than the usual one.
    usual = max(float(np.median(ratio(squares, freedom)[freedom > 0])), 1.0)
    squares = np.minimum(squares, 1.5 * usual * (freedom + 5 * np.sqrt(2 * freedom)))
    # Neighbouring pairs share a bucket. One standard error comes off, so that chance seldom costs power.
    independent = float(freedom.sum()) / 1.5
    found = squares.sum() / freedom.sum() / (1 + np.sqrt(2 / independent))
    return float(np.clip(found, 1, _MOST_DISPERSION)), independent


def _pieces(fine: Numbers, width: int) -> Ints:
    return np.asarray(fine.reshape(-1, width // (5 * MINUTE), fine.shape[-1]).sum(axis=1))


def _note(habits: Habits, name: str, fine: Ints) -> None:
    days = _pieces(fine, DAY)
    # The first and the last day may be partial.
    whole = days[1:-1] if len(days) > 2 else days[:0]
    within = max(_furthest(_pieces(fine, width), fine) for width in (5 * MINUTE, HOUR, 4 * HOUR))
    between = _furthest(whole, whole)
    habits.within_day[name] = max(habits.within_day.get(name, 0.0), within, between)
    habits.between_days[name] = max(habits.between_days.get(name, 0.0), between)


def _furthest(pieces: Ints, everything: Ints) -> float:
    """The distance of the most unusual piece, or 0 if chance explains them all."""
    pieces = pieces[pieces.sum(axis=1) > 0]
    whole = everything.sum(axis=0)
    if len(pieces) < 2 or (whole > 0).sum() < 2:
        return 0.0
    size = pieces.sum(axis=1)
    freedom = (whole > 0).sum() - 1
    psi: Floats = Histograms([len(whole)]).psi(pieces, whole[None, :])[:, 0]
    real = np.sqrt(size * psi) > np.sqrt(freedom) + _SURE
    return float(np.sqrt(np.maximum(psi - freedom / size, 0))[real].max(initial=0))
