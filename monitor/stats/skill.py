"""F1, and the area under the ROC curve."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, Ints, ratio
from monitor.catalogue import Samples, statistic
from monitor.stats.reading import Window
from monitor.stats.visibility import sees_everything

F1 = statistic("f1", "Harmonic mean of PPV and TPR.")
ROC_AUC = statistic("roc_auc", "Area under the ROC curve, from binned scores. Needs the reference's bins.")


def roc_auc(negatives: Ints, positives: Ints) -> Floats:
    """The chance that a positive is in a higher bin than a negative; the same bin counts half.

    >>> float(roc_auc(np.array([1, 1]), np.array([0, 1])))
    0.75
    """
    below = np.cumsum(negatives, axis=-1) - negatives / 2
    return ratio(
        (positives * below).sum(axis=-1), positives.sum(axis=-1) * negatives.sum(axis=-1).astype(float)
    )


def samples(window: Window) -> Iterator[Samples]:
    if window.config.task != "binary" or not sees_everything(window):
        return
    _, fp, fn, tp = window["weights" if "weights" in window.sheets else "outcomes"].T[:4]
    yield window.samples(F1, ratio(2 * tp, 2 * tp + fp + fn))
    if "scored_outcomes" in window.sheets:
        # The last bin of each half holds the predictions without a score.
        negatives, positives = (half[:, :-1] for half in np.split(window["scored_outcomes"], 2, axis=-1))
        area = roc_auc(negatives, positives)
        yield window.samples(ROC_AUC, area if window.config.high_score == "positive" else 1 - area)
