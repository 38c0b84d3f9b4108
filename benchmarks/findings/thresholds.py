"""The usual alternative: fixed thresholds on consecutive windows of 5,000 rows."""

import numpy as np
import polars as pl

from monitor.simulate.population import CATEGORICAL, GROUPS, NUMERIC

WINDOW = 5000
PSI, TPR_GAP = 0.2, 0.05
BASELINES = {"sex": "male", "race": "white"}


class Thresholds:
    def __init__(self, reference):
        levels = np.linspace(0.1, 0.9, 9)
        self._edges = {name: np.quantile(reference[name], levels) for name in ("score", *NUMERIC)}
        self._reference = {key: self._shares(rows) for key, rows in _slices(reference)}

    def flags(self, window):
        """The (rule, group, subject) of everything that the window trips."""
        flags, rates = set(), {}
        for key, rows in _slices(window):
            for column, now in self._shares(rows).items():
                then = self._reference[key][column]
                if ((now - then) * np.log(now / then)).sum() > PSI:
                    flags.add(("PSI by group" if key[0] else "PSI, unsliced", key[1], column))
            decisions = rows["prediction"] if "prediction" in rows else rows["score"] >= 0.5
            rates[key] = decisions.filter(rows["label"] == 1).mean()
        for (attribute, group), rate in rates.items():
            baseline = rates.get((attribute, BASELINES.get(attribute)))
            if rate is not None and baseline is not None and abs(rate - baseline) > TPR_GAP:
                flags.add(("TPR gap", group, "tpr"))
        return flags

    def _shares(self, rows):
        counts = {
            name: np.bincount(np.searchsorted(edges, rows[name].drop_nulls().to_numpy()), minlength=10)
            for name, edges in self._edges.items()
        }
        counts |= {
            name: np.array([(rows[name] == v).sum() for v in values]) for name, values in CATEGORICAL.items()
        }
        return {name: np.maximum(each / max(each.sum(), 1), 1e-4) for name, each in counts.items()}


def windows(rows):
    rows = rows.sort("time")
    return [rows.slice(start, WINDOW) for start in range(0, rows.height - WINDOW + 1, WINDOW)]


def _slices(rows):
    yield ("", "all"), rows
    for attribute, groups in GROUPS.items():
        for group in groups:
            yield (attribute, group), rows.filter(pl.col(attribute) == group)
