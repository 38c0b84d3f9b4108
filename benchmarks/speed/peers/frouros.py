import numpy as np
from frouros.detectors.data_drift import PSI

from benchmarks.speed.peers.frames import read, slices
from benchmarks.speed.timing import Stopwatch


def evaluate(window, reference, groups, numeric, categorical):
    """Its PSI takes numbers, so categories go in as their codes. Its chi-square test is slower."""
    window, reference = (read(path, groups, categorical) for path in (window, reference))
    for frame in (window, reference):
        frame[categorical] = frame[categorical].apply(lambda column: column.cat.codes)
    detectors = {}
    for name, rows, columns in slices(reference, groups, numeric + categorical):
        for column in columns:
            detectors[name, column] = PSI(num_bins=10)
            detectors[name, column].fit(rows[column].to_numpy())
    with Stopwatch() as watch:
        drifts = [
            detectors[name, column].compare(rows[column].to_numpy())[0].distance
            for name, rows, columns in slices(window, groups, numeric + categorical)
            for column in columns
        ]
    assert np.isfinite(drifts).sum() == len(detectors)
    return watch.result()
