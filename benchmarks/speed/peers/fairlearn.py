from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, precision_score

from benchmarks.speed.peers.frames import read
from benchmarks.speed.timing import Stopwatch

# The five that `audit` prints.
RATES = [selection_rate, true_positive_rate, false_positive_rate, precision_score, accuracy_score]


def evaluate(window, groups, **_):
    frame = read(window, groups)
    outcomes = {"y_true": frame["label"], "y_pred": (frame["score"] >= 0.5).astype(int)}
    rates = {rate.__name__: rate for rate in RATES}
    with Stopwatch() as watch:
        tables = [
            MetricFrame(metrics=rates, sensitive_features=frame[by], **outcomes).by_group
            for by in [*groups, groups]
        ]
    assert all(table.notna().all(axis=None) for table in tables)
    return watch.result()
