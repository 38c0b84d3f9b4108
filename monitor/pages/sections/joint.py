"""Drift of all the inputs together."""

from monitor.pages.blocks import Column, Section
from monitor.pages.view import View


def section(view: View) -> Section:
    flagged = view.about("multivariate_drift")
    columns = [
        (Column("mmd", "Squared MMD", "small"), view.values("joint_drift", statistic="mmd")),
        (Column("lsdd", "LSDD", "small"), view.values("joint_drift", statistic="lsdd")),
    ]
    table = view.table("Distance from the reference", columns, flagged=flagged, folded=not flagged)
    return Section(
        "joint",
        "Joint drift",
        "All the inputs together, which shows changes that no single column has, such as a new correlation. "
        "Both measures are near 0 without drift; a small group's are larger by chance.",
        [table],
    )
