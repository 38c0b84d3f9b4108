"""How many labels have come, and how long they took."""

from monitor.pages.blocks import Column, Section
from monitor.pages.view import View

DELAYS = {"median": "Median delay", "p90": "90% within"}


def section(view: View) -> Section | None:
    if not view.time:
        return None
    columns = [
        (Column("coverage", "Labelled so far", "share"), view.values("label_coverage_ratio")),
        *(
            (Column(key, title, "seconds"), view.values("label_delay_seconds", statistic=key))
            for key, title in DELAYS.items()
        ),
    ]
    return Section(
        "labels",
        "Labels",
        "The share of this span's predictions that have a label so far, and the delay of the labels that "
        "came in it. A long but steady delay is no fault.",
        [view.table("Coverage and delay", columns, flagged=view.about("label_coverage"))],
    )
