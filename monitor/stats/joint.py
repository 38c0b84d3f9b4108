"""How far all the features together are from the same group's part of the reference.

Both measures use a Gaussian kernel on the points that `tally.basis` describes, and are 0 for equal
distributions. MMD is the unbiased estimate of the squared maximum mean discrepancy (Gretton et al., 2012), so
it can be slightly negative. LSDD is the least-squares density difference (Sugiyama et al., 2013), without its
constant factor. Both are NaN where a side has under two rows.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.catalogue import Samples, each, statistic
from monitor.stats.reading import Reading, Window
from monitor.tally.basis import FREQUENCIES, SCALE, Basis

JOINT_DRIFT = statistic("joint_drift", "Squared MMD, and LSDD, of all the features together.", "statistic")
LSDD_RIDGE = 0.01


def joint_means(reading: Reading) -> tuple[Floats, Floats]:
    """[..., slice, coordinate], and the rows behind them as [..., slice]."""
    sums = reading["joint"]
    return ratio(sums, sums[..., -1:]), sums[..., -1] / SCALE


def mmd(basis: Basis, current: tuple[Floats, Floats], reference: tuple[Floats, Floats]) -> Floats:
    ours, theirs = (
        means[..., basis.parts["fourier"]] / FREQUENCIES**0.5 for means, _ in (current, reference)
    )
    # Each row's features have length 1, so its product with itself is easily taken out.
    within = (
        ratio(rows * (means**2).sum(axis=-1) - 1, rows - 1)
        for means, rows in ((ours, current[1]), (theirs, reference[1]))
    )
    return np.asarray(sum(within) - 2 * (ours * theirs).sum(axis=-1))


def lsdd(basis: Basis, difference: Floats) -> Floats:
    centres = basis.centre_points.astype(float)
    overlap = np.exp(-((centres[:, None] - centres) ** 2).sum(axis=-1) / (4 * basis.bandwidth**2))
    change = difference[..., basis.parts["kernels"]]
    weights = change @ np.linalg.inv(overlap + LSDD_RIDGE * np.eye(len(centres)))
    return np.asarray(((2 * change - weights @ overlap) * weights).sum(axis=-1))


def correlations(basis: Basis, means: Floats) -> Floats:
    """[pair], of the features' normal scores; NaN where one is constant."""
    (first, second), scores = basis.pairs, means[basis.parts["scores"]]
    covariance = means[basis.parts["products"]] - scores[first] * scores[second]
    variance = np.where(covariance[first == second] > 0.01, covariance[first == second], 0)
    return ratio(covariance, np.sqrt(variance[first] * variance[second]))


def samples(window: Window) -> Iterator[Samples]:
    if (
        "joint" in window.sheets
        and (basis := window.sheets["joint"].basis)
        and window.labels["version"] == "all"
    ):
        current, reference = joint_means(window), joint_means(window.reference)
        distance = mmd(basis, current, reference)
        density = np.where(np.isnan(distance), np.nan, lsdd(basis, np.nan_to_num(current[0] - reference[0])))
        yield window.samples(
            JOINT_DRIFT, np.stack([distance, density], axis=-1), each("statistic", ("mmd", "lsdd"))
        )
