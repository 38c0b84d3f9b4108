"""How far the score, the decision and each input are from the reference."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.pages.blocks import Bars, Block, Column, Section, Table
from monitor.pages.capture import DRIFT_KINDS
from monitor.pages.view import View, short_name

SHOWN = 8
COLUMNS = [
    Column("column", "Column"),
    Column("psi", "PSI", "number"),
    Column("missing", "Missing", "share"),
    Column("unseen", "Unseen", "share"),
    Column("furthest", "Furthest group"),
    Column("furthest_psi", "Its PSI", "number"),
    Column("furthest_predictions", "Its predictions", "count"),
]


def section(view: View) -> Section | None:
    if not view.time:
        return None
    current, reference = _shares(view, "distribution_ratio"), _shares(view, "reference_distribution_ratio")
    psi = {name: view.values("drift", column=name, statistic="psi") for name in current if name in reference}
    flagged = {name: view.about(*DRIFT_KINDS, subject=name) for name in psi}
    names = sorted(psi, key=lambda name: (not flagged[name], name != "score", -np.nan_to_num(psi[name][0])))
    charts = []
    for name in names[: view.room[0]]:
        for position in sorted({0, *flagged[name]}, reverse=True):
            sides = [current[name], reference[name]]
            if position:
                who = view.slices.labels[position]
                sides = [
                    _shares(view, "group_distribution", **who, side=it).get(name, {})
                    for it in ("current", "reference")
                ]
            if all(sides):
                title = f"{name} in {view.name(position)}" if position else name
                charts.append(
                    _bars(title, sides[0], sides[1], psi[name][position], position in flagged[name])
                )
    for chart in charts[SHOWN:]:
        chart.folded = True
    rows = [_row(view, name, psi[name]) | {"finding": bool(flagged[name])} for name in names]
    note = "A small group has a large PSI by chance, so the furthest is the one most beyond chance."
    blocks: list[Block] = [
        *charts,
        Table(COLUMNS, rows, title="Every column", note=note, folded=True),
        _on_request(view, "Other distances", "drift", view.config.drift.statistics, names),
        _on_request(view, "Summaries", "column_summary", view.choices("column_summary", "statistic"), names),
    ]
    learning = view.total("reference_ready") == 0
    return Section(
        "drift",
        "Drift",
        "Solid bars are this span, and pale ones the reference. Each group is compared with its own part of "
        f"the reference; the tolerance is a PSI of {view.config.drift.tolerance:g}.",
        blocks,
        "The reference is still being learnt, so drift raises no findings yet." if learning else "",
    )


def _on_request(view: View, title: str, metric: str, statistics: Sequence[str], names: list[str]) -> Table:
    columns = [COLUMNS[0], *(Column(it, short_name(it), "amount") for it in statistics)]
    rows = [
        {"column": name} | {it: float(view.values(metric, column=name, statistic=it)[0]) for it in statistics}
        for name in names
    ]
    return Table(columns, rows if statistics else [], title=title, folded=True)


def _shares(view: View, metric: str, **labels: str) -> dict[str, dict[str, float]]:
    """By column and bin."""
    shares: dict[str, dict[str, float]] = {}
    for own, share in view.series(metric, **labels):
        shares.setdefault(own["column"], {})[own["bin"]] = share
    return shares


def _bars(
    title: str, ours: Mapping[str, float], theirs: Mapping[str, float], psi: float, finding: bool
) -> Bars:
    # Numeric bins carry their rank in their name, so that a dashboard sorts them.
    ordered = "missing" in ours and "(missing)" not in ours
    bins = [name for name, share in ours.items() if share or theirs.get(name)]
    return Bars(
        [re.sub(r"^\d\d ", "", name) if ordered else name for name in bins],
        [ours[name] for name in bins],
        [theirs.get(name, 0.0) for name in bins],
        ordered,
        title=title,
        note=f"PSI {psi:.3f}",
        finding=finding,
    )


def furthest(view: View, psi: Floats) -> int | None:
    """The group whose PSI is most beyond what chance gives one of its size, in ten bins."""
    beyond_chance = np.where(view.slices.depth == 1, psi - ratio(20, view.sizes), np.nan)
    return None if np.isnan(beyond_chance).all() else int(np.nanargmax(beyond_chance))


def _row(view: View, name: str, psi: Floats) -> dict[str, object]:
    row: dict[str, object] = {
        "column": name,
        "psi": float(psi[0]),
        "missing": float(view.values("missing_ratio", column=name)[0]),
        "unseen": float(view.values("unseen_ratio", column=name)[0]),
    }
    if (at := furthest(view, psi)) is not None:
        row |= {
            "furthest": view.name(at),
            "furthest_psi": float(psi[at]),
            "furthest_predictions": float(view.sizes[at]),
        }
    return row
