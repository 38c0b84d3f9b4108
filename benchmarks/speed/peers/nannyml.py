from nannyml import UnivariateDriftCalculator

from benchmarks.speed.peers.frames import read, slices
from benchmarks.speed.timing import Stopwatch


def evaluate(window, reference, groups, numeric, categorical):
    """Its default statistic, Jensen-Shannon, with the window as one chunk."""
    window, reference = (read(path, groups, categorical) for path in (window, reference))
    calculators = {
        name: UnivariateDriftCalculator(column_names=columns, chunk_number=1).fit(rows)
        for name, rows, columns in slices(reference, groups, numeric + categorical)
    }
    with Stopwatch() as watch:
        results = [
            calculators[name].calculate(rows)
            for name, rows, _ in slices(window, groups, numeric + categorical)
        ]
    assert all(len(result.filter(period="analysis").to_df()) == 1 for result in results)
    return watch.result()
