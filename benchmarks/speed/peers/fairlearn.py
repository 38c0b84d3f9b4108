from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

from benchmarks.speed.peers.frames import read
from benchmarks.speed.timing import Stopwatch


def evaluate(window, groups, **_):
    """The three rates behind its parity metrics, overall and by cell: less than `audit` gives."""
    frame = read(window, groups)
    outcomes = {"y_true": frame["label"], "y_pred": (frame["score"] >= 0.5).astype(int)}
    rates = {"selection": selection_rate, "tpr": true_positive_rate, "fpr": false_positive_rate}
    with Stopwatch() as watch:
        table = MetricFrame(metrics=rates, sensitive_features=frame[groups], **outcomes).by_group
    assert table.notna().all(axis=None)
    return watch.result()
