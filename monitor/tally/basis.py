"""Coordinates in which the joint distribution of the features is a mean, and so adds up over time.

A row becomes a point: the normal score of each numeric feature's bin, and indicators of each categorical
feature's commonest values. Its coordinates are then

- random Fourier features (Rahimi and Recht, 2007), whose mean gives the MMD under a Gaussian kernel;
- the numeric scores and their products, whose means give correlations;
- its kernel values at fixed centres, whose means give the LSDD (Sugiyama et al., 2013).

Points and frequencies are whole numbers, so the matrix products are exact however rows are batched.
"""

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np
import scipy
from numpy.typing import NDArray

from monitor.arrays import Floats, Ints, Mask, Numbers
from monitor.ledger.records import Rows
from monitor.tally.bins import Bins, NumericBins, binned

JOINT = "features:joint"
FREQUENCIES, CENTRES = 64, 32
# Correlations are kept among this many numeric features, the first in the config.
CORRELATED = 16
INDICATORS = 8
STEPS = 16  # of a point's coordinate, per unit
SCALE = 1 << 12  # of the amounts that are tallied; the largest, 2.33 squared, still fits 16 bits
LEAST_ROWS, MOST_ROWS, LEAST_IN_GROUP = 500, 20_000, 100
# Directions with less variance than this are those of a few people, and would give the test heavy tails.
_RIDGE = 0.02
_CHUNK = 512  # rows, whose coordinates then stay in the processor's cache

Singles = NDArray[np.float32]


class Basis(msgspec.Struct, tag="basis", dict=True):
    """Arrays are stored as bytes of float32."""

    bins: dict[str, Bins]  # the numeric features first
    scores: list[list[float]]  # for each numeric feature, by bin
    bandwidth: float = 1.0
    frequencies: bytes = b""
    centres: bytes = b""
    whitening: bytes = b""
    # By slice, the traces of the whitened covariance and of its square: the size and shape of chance.
    spreads: dict[str, tuple[float, float]] = {}

    @property
    def correlated(self) -> list[str]:
        return list(self.bins)[: min(len(self.scores), CORRELATED)]

    @cached_property
    def pairs(self) -> tuple[Numbers, ...]:
        return np.triu_indices(len(self.correlated))

    @cached_property
    def parts(self) -> dict[str, slice]:
        """Where each kind of coordinate is among the columns."""
        sizes = {"fourier": 2 * FREQUENCIES, "scores": len(self.correlated), "products": len(self.pairs[0])}
        sizes |= {"kernels": CENTRES, "rows": 1}
        ends = np.cumsum(list(sizes.values())).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    @property
    def width(self) -> int:
        return int(self.parts["rows"].stop)

    @property
    def tested(self) -> slice:
        return slice(0, self.parts["products"].stop)

    @cached_property
    def whitener(self) -> Floats:
        """Makes the tested coordinates uncorrelated in the reference, each with a variance of about 1."""
        return _matrix(self.whitening, self.tested.stop).astype(float)

    @property
    def centre_points(self) -> Singles:
        return _matrix(self.centres, CENTRES)

    def points(self, rows: Rows) -> NDArray[np.int8]:
        """[dimension, row], in steps. A missing value is at 0: it is `data_quality`'s business."""
        dimensions: list[Numbers] = []
        for position, (name, bins) in enumerate(self.bins.items()):
            own = binned(rows, name, bins)
            if position < len(self.scores):
                dimensions.append(np.array(self.scores[position], dtype=np.int8).take(own))
            else:
                dimensions += [
                    (own == bin) * np.int8(STEPS) for bin in range(min(bins.width - 2, INDICATORS))
                ]
        return np.array(dimensions, dtype=np.int8)

    def amounts(self, rows: Rows) -> Numbers:
        """[row, column], as whole multiples of 1 / SCALE."""
        points, found = self.points(rows), np.empty((len(rows), self.width), dtype=np.int16)
        for start in range(0, len(rows), _CHUNK):
            self._fill(found[start : start + _CHUNK], points[:, start : start + _CHUNK].astype(np.float32))
        found[:, self.parts["rows"]] = SCALE
        return found

    def _fill(self, found: Numbers, points: Singles) -> None:
        parts, centres = self.parts, self.centre_points

        def put(columns: slice, values: Numbers) -> None:
            values *= SCALE
            found[:, columns] = np.rint(values, out=values)

        angles = points.T @ _matrix(self.frequencies, FREQUENCIES).T
        angles *= np.float32(1 / (STEPS * self.bandwidth))
        put(slice(FREQUENCIES), np.cos(angles))
        put(slice(FREQUENCIES, 2 * FREQUENCIES), np.sin(angles))
        scores = points[: len(self.correlated)] / STEPS
        put(parts["products"], (scores[self.pairs[0]] * scores[self.pairs[1]]).T)
        put(parts["scores"], scores.T)
        closeness = points.T @ (2 * centres).T - (points**2).sum(axis=0)[:, None] - (centres**2).sum(axis=1)
        put(parts["kernels"], np.exp(closeness / np.float32(2 * self.bandwidth**2)))


def fit_basis(rows: Rows, bins: Mapping[str, Bins], slices: Mapping[str, Mask]) -> Basis | None:
    """None without two features that have values, or without enough rows. `slices` marks each one's rows."""
    usable = sorted(
        (name for name in bins if bins[name].width > 2),
        key=lambda name: not isinstance(bins[name], NumericBins),
    )
    if len(usable) < 2 or len(rows) < LEAST_ROWS:
        return None
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).astype(np.int64)
    rows = rows.take(chosen)
    numeric = [name for name in usable if isinstance(bins[name], NumericBins)]
    scores = [_normal_scores(binned(rows, name, bins[name]), bins[name].width) for name in numeric]
    basis = Basis({name: bins[name] for name in usable}, scores)
    points, random = basis.points(rows), np.random.default_rng(0)
    basis.bandwidth = max(float(points.var(axis=1, dtype=float).sum()) ** 0.5, 1.0)
    basis.frequencies = _stored(np.rint(STEPS * random.standard_normal((FREQUENCIES, len(points)))))
    # Each coordinate of a centre is drawn by itself, so that none is a person.
    basis.centres = _stored(np.array([random.choice(np.sort(each), CENTRES) for each in points]).T)
    tested = basis.amounts(rows)[:, basis.tested]
    variances, axes = np.linalg.eigh(np.cov(tested.T) / SCALE**2)
    basis.whitening = _stored(axes / np.sqrt(np.maximum(variances, 0) + _RIDGE))
    # New rows spread further than those that the whitening was fitted on.
    whitener = basis.whitener / SCALE * (1 - (variances > _RIDGE).sum() / len(rows)) ** -0.5
    for name, members in slices.items():
        if len(theirs := tested[members[chosen]]) >= LEAST_IN_GROUP:
            covariance = whitener.T @ np.cov(theirs.T) @ whitener
            trace = max(float(np.trace(covariance)), 1.0)
            squares = float((covariance**2).sum()) - trace**2 / len(theirs)
            basis.spreads[name] = trace, max(squares, trace**2 / len(covariance), trace)
    return basis


def _normal_scores(bins: Ints, width: int) -> list[float]:
    counts = np.bincount(bins, minlength=width)[:-1]
    middles = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
    return [*np.rint(STEPS * scipy.special.ndtri(np.clip(middles, 0.01, 0.99))).tolist(), 0.0]


def _stored(matrix: Numbers) -> bytes:
    return np.ascontiguousarray(matrix, dtype="<f4").tobytes()


def _matrix(stored: bytes, rows: int) -> Singles:
    return np.frombuffer(stored, dtype="<f4").reshape(rows, -1)
