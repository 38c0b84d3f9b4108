import numpy as np
from evidently.legacy.calculations.stattests import psi_stat_test
from evidently.legacy.core import ColumnType

from benchmarks.speed.peers.frames import read, slices
from benchmarks.speed.timing import Stopwatch


def evaluate(window, reference, groups, numeric, categorical):
    """The bare test, as a report costs many times more."""
    window, reference = (read(path, groups, categorical) for path in (window, reference))
    references = {name: rows for name, rows, _ in slices(reference, groups, numeric + categorical)}
    kinds = dict.fromkeys(["score", *numeric], ColumnType.Numerical)
    kinds |= dict.fromkeys(categorical, ColumnType.Categorical)
    with Stopwatch() as watch:
        drifts = [
            psi_stat_test(references[name][column], rows[column], kinds[column], 0.1).drift_score
            for name, rows, columns in slices(window, groups, numeric + categorical)
            for column in columns
        ]
    assert np.isfinite(drifts).all()
    return watch.result()
