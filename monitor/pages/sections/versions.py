"""Versions that have data in the same span, gap against gap."""

from fnmatch import fnmatchcase
from typing import Any

from monitor.findings.wording import rate_name
from monitor.ledger.versions import ALL
from monitor.pages.blocks import Block, Column, Section
from monitor.pages.view import View, rate_units

SHOWN = 2


def section(view: View) -> Section | None:
    named = (name for name in view.choices("window_predictions", "version") if name != ALL)
    sizes = {name: size for name in named if (size := view.values("window_predictions", version=name)[0]) > 0}
    if len(sizes) < 2:
        return None
    blocks: list[Block] = []
    for rank, rate in enumerate(view.compared()):
        unit = rate_units(rate)[1]
        columns: list[tuple[Column, Any]] = [
            (Column(f"gap:{name}", name, unit), view.estimates("gap", version=name, rate=rate))
            for name in sizes
        ]
        for name in sizes:
            for earlier in view.choices("version_gap_difference", "against", version=name):
                difference = view.estimates(
                    "version_gap_difference", version=name, against=earlier, rate=rate
                )
                columns.append((Column(f"difference:{name}", f"{name} less {earlier}", unit), difference))
        flagged = [i for name in sizes for i in view.about("fairness_gap", subject=rate, version=name)]
        folded = rank >= SHOWN and not flagged
        blocks.append(
            view.table(f"Gap in {rate_name(rate)}", columns, flagged=flagged, of_gaps=True, folded=folded)
        )
    served = "; ".join(
        f"{name}{' (shadow)' * any(fnmatchcase(name, it) for it in view.config.shadow)}: {size:,.0f}"
        for name, size in sizes.items()
    )
    return Section(
        "versions",
        "Versions side by side",
        f"Each version's gaps to the baseline, with 95% intervals. Predictions by {served}.",
        blocks,
    )
