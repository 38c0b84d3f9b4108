"""How far the score, the prediction and each feature are from the same group's part of the reference."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.arrays import Ints, ratio
from monitor.catalogue import Samples, declare, each, statistic
from monitor.stats.divergence import Histograms
from monitor.stats.reading import Reading, Window
from monitor.stats.visibility import DECISIONS
from monitor.tally.sheet import Sheet

DRIFT = statistic(
    "drift",
    "PSI; KL(current || reference) in nats; Jensen-Shannon divergence in bits; those in `drift.statistics`.",
    "column",
    "statistic",
)
MISSING = statistic("missing_ratio", "Share of predictions with no usable value in the column.", "column")
UNSEEN = statistic(
    "unseen_ratio", "Share with a category that the reference lacks, or a number outside its range.", "column"
)
DISTRIBUTION = declare(
    "distribution_ratio", "Share of the population in each PSI bin.", "model", "window", "column", "bin"
)
REFERENCE_DISTRIBUTION = declare(
    "reference_distribution_ratio", "Share of the reference in each PSI bin.", "model", "column", "bin"
)


def column_sheets(reading: Reading) -> list[Sheet]:
    """The score's and the features' sheets. A model whose reference has no scores has no score to watch."""
    return [
        sheet
        for sheet in reading.sheets.values()
        if sheet.column and sheet.bins and (sheet.width > 2 or sheet.column != "score")
    ]


def coarse(reading: Reading, sheet: Sheet) -> Ints:
    """The sheet in PSI's bins, of which the last is `missing`."""
    return reading.derived(_coarse, sheet.name)


def _coarse(reading: Reading, sheet: str) -> Ints:
    bins = reading.sheets[sheet].bins
    assert bins is not None
    return np.add.reduceat(reading[sheet], bins.coarse_starts, axis=-1)


def samples(window: Window) -> Iterator[Samples]:
    if "unbinned" in window.sheets:
        counts = window["unbinned"]
        names = [name for name in window.config.features if f"column:{name}" not in window.sheets]
        yield window.samples(MISSING, ratio(counts[:, 1:], counts[:, :1]), each("column", names))
    sheets = column_sheets(window)
    if window.config.task != "regression":
        yield _divergences(window, ["prediction"], [window["decisions"]], [window.reference["decisions"]])
    for depth in sorted({sheet.depth for sheet in sheets}):
        alike = [sheet for sheet in sheets if sheet.depth == depth]
        names = [str(sheet.column) for sheet in alike]
        current = [coarse(window, sheet) for sheet in alike]
        yield _divergences(window, names, current, [coarse(window.reference, sheet) for sheet in alike])
        totals = np.stack([counts.sum(axis=-1) for counts in current], axis=-1)
        missing = np.stack([counts[:, -1] for counts in current], axis=-1)
        unseen = np.stack(
            [window[each.name][:, each.bins.unseen].sum(axis=-1) for each in alike if each.bins], axis=-1
        )
        yield window.samples(MISSING, ratio(missing, totals), each("column", names))
        yield window.samples(UNSEEN, ratio(unseen, totals), each("column", names))
    if window.labels["version"] == "all":
        labels = {name: window.labels[name] for name in ("model", "window")}
        yield Samples(DISTRIBUTION, *_distributions(window, labels))


def reference_samples(reference: Reading, model: str) -> Iterator[Samples]:
    yield Samples(REFERENCE_DISTRIBUTION, *_distributions(reference, {"model": model}))


def _divergences(window: Window, names: Sequence[str], current: list[Ints], reference: list[Ints]) -> Samples:
    histograms = Histograms([counts.shape[-1] for counts in current])
    found = histograms.divergences(np.hstack(current), np.hstack(reference))
    columns = [{"column": name, "statistic": statistic} for statistic in found for name in names]
    return window.samples(DRIFT, np.hstack(list(found.values())), columns)


def _distributions(
    reading: Reading, labels: dict[str, str]
) -> tuple[np.ndarray, dict[str, str], list[dict[str, str]]]:
    classes = DECISIONS if reading.config.task == "binary" else reading.config.classes
    counts = [reading["decisions"][0]] if classes else []
    rows = [{"column": "prediction", "bin": name} for name in classes]
    for sheet in column_sheets(reading):
        assert sheet.bins is not None
        counts.append(coarse(reading, sheet)[0])
        rows += [{"column": str(sheet.column), "bin": name} for name in sheet.bins.coarse_names]
    shares = Histograms(list(map(len, counts))).shares(np.concatenate(counts)) if counts else np.zeros(0)
    return shares, labels, rows
