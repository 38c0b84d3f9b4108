"""How much a column reveals of a protected attribute.

Theil's uncertainty coefficient: their mutual information over the attribute's entropy, from 0 (nothing) to 1
(everything). What chance adds in a finite sample is taken off (Miller, 1955). NaN with fewer than two groups.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from monitor.arrays import Floats, Numbers, ratio
from monitor.catalogue import Samples, declare, each
from monitor.stats.drift import column_sheets
from monitor.stats.reading import Window
from monitor.words import UNKNOWN

PROXY = declare(
    "proxy_strength",
    "The share of an attribute's uncertainty that a column removes, over the longest window.",
    *("model", "version", "window", "attribute", "column"),
)


def revealed(table: Numbers) -> tuple[Floats, Floats]:
    """From [..., group, bin], the coefficient and its variance.

    >>> round(float(revealed(np.array([[5000, 0], [0, 5000]]))[0]), 3)
    1.0
    """
    rows = table.sum(axis=(-2, -1))
    joint = ratio(table, rows[..., None, None])
    groups, bins = joint.sum(axis=-1, keepdims=True), joint.sum(axis=-2, keepdims=True)
    pointwise = np.log(np.where(joint > 0, ratio(joint, groups * bins), 1))
    information, second = ((joint * pointwise**power).sum(axis=(-2, -1)) for power in (1, 2))
    freedom = ((groups > 0).sum(axis=(-2, -1)) - 1) * ((bins > 0).sum(axis=(-2, -1)) - 1)
    entropy = np.round(scipy.special.entr(groups).sum(axis=(-2, -1)), 12)
    variance = ratio(second - information**2 + ratio(freedom, 2 * rows), rows * entropy**2)
    return np.maximum(ratio(information - ratio(freedom, 2 * rows), entropy), 0), variance


def strengths(window: Window) -> Samples:
    sheets, slices = column_sheets(window), window.slices
    attributes = [name for name in window.config.groups if name in slices.partitions]
    known = [[i for i in slices.partitions[name] if slices.slices[i].group != UNKNOWN] for name in attributes]
    # [column, group, bin]. Empty bins change nothing, and let all the columns be worked out at once.
    groups = int((slices.depth < 2).sum())
    counts = np.zeros((len(sheets), groups, max((sheet.width for sheet in sheets), default=0)))
    for own, sheet in zip(counts, sheets, strict=True):
        own[:, : sheet.width] = window[sheet.name][:groups]
    values = [revealed(counts[:, members])[0] for members in known]
    columns = each("column", [str(sheet.column) for sheet in sheets])
    return Samples(PROXY, values, window.labels, each("attribute", attributes), columns)


def samples(window: Window) -> Iterator[Samples]:
    if window.is_main:
        yield strengths(window)
