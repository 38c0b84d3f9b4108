"""What a model's reference holds, as plain data."""

from typing import Any

import numpy as np

from monitor.config.model import ModelConfig
from monitor.config.policy import ReferenceConfig
from monitor.decode.events import Events
from monitor.engine.model import Model
from monitor.engine.offline import in_memory
from monitor.stats.drift import coarse, column_sheets
from monitor.stats.gaps import intervals, rates_of
from monitor.stats.reading import Reading
from monitor.stats.visibility import hidden
from monitor.tally.bins import SCORE, NumericBins
from monitor.times import iso

Summary = dict[str, Any]

_RATES = {
    "binary": ["selection", "prevalence", "tpr", "fpr"],
    "regression": ["mean_output", "mean_error", "mae"],
}


def tried(name: str, config: ModelConfig, events: Events, source: str) -> Model:
    """A model with the reference that these events would make."""
    model = in_memory(name, config.model_copy(update={"reference": ReferenceConfig()}))
    model.reference.replace(events, 0, source)
    return model


def summarise(model: Model, min_count: int = 0) -> Summary:
    """Rates of fewer than `min_count` people are None, like those that are undefined.

    So is `labelled` until there are bins: the rows that are held for them are not joined to their labels.
    """
    reference, state = model.reference, model.reference.state
    # Of a multiclass model, the mix of its decisions.
    names = _RATES.get(model.config.task) or [
        it for it in rates_of(model.config) if it.startswith("selection")
    ]
    summary: Summary = {
        "rates": names,
        "model": model.name,
        "source": state.source,
        "generation": state.generation,
        "replaced": iso(state.replaced_at) if state.replaced_at else None,
        "frozen": reference.complete_at <= model.now + 1,
        "span": [iso(time) for time in state.spans[SCORE]] if SCORE in state.spans else None,
    }
    if not reference.has_bins:
        counts = {"rows": reference.rows_held, "labelled": None, "one_sided": False}
        return summary | counts | {"groups": [], "columns": []}
    reading = model.window("reference", []).reference
    rows, labelled = (reading[sheet].sum(axis=1) for sheet in ("decisions", "outcomes"))
    one_sided = bool(reading.derived(hidden).any())
    rates = np.array(intervals(reading, names)[0])
    rates[rows < min_count] = np.nan
    rates[labelled < min_count, 1:] = np.nan
    groups = [
        {
            "attribute": each.attribute,
            "group": each.group,
            "baseline": reading.chosen_baselines.get(each.attribute) == each.group,
            "rows": int(rows[place]),
            "labelled": int(labelled[place]),
        }
        | {rate: None if np.isnan(it) else float(it) for rate, it in zip(names, rates[place], strict=True)}
        for place, each in enumerate(reading.slices.slices)
        if len(each.attributes) < 2 and rows[place]
    ]
    counts = {"rows": int(rows[0]), "labelled": int(labelled[0]), "one_sided": one_sided}
    return summary | counts | {"groups": groups, "columns": _columns(reading) if rows[0] >= min_count else []}


def _columns(reading: Reading) -> list[dict[str, Any]]:
    columns = []
    for sheet in column_sheets(reading):
        assert sheet.bins is not None
        counts = coarse(reading, sheet)[0]
        *shares, missing = (counts / max(counts.sum(), 1)).tolist()
        bins = [{"bin": sheet.bins.describe(place), "share": share} for place, share in enumerate(shares)]
        column = {"column": sheet.column, "type": "categorical", "missing": missing, "bins": bins}
        if isinstance(sheet.bins, NumericBins):
            edges = sheet.bins.edges
            column |= {"type": "numeric", "range": [edges[0], edges[-1]] if edges else None}
        columns.append(column)
    return columns
