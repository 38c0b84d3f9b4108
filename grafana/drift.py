"""One model's inputs and outputs against the reference, column by group."""

from grafana.board import board, slice_variables, variable
from grafana.panels import EVERYONE, bars, by, findings, lines, matrix, series

_LIMITS = [by("", "tolerance", section="drift")]
_NOISE = "Few rows give a high value by chance: PSI is about 9 divided by the rows. Findings allow for that."


def _groups(labels, name, **matchers):
    """The chosen attribute's groups, and the whole population as the group `all`."""
    return f"{by(labels, name, **matchers)} or {by(labels, name, **EVERYONE, **matchers)}"


def _columns():
    return [
        matrix(
            "PSI, column by group",
            f"Each group against its own part of the reference. {_NOISE}",
            "none",
            _groups("column, group", "drift", statistic="psi"),
            down="column",
            across="group",
        ),
        lines(
            "PSI of the whole population",
            f"Each column against the reference. The dashed line is drift.tolerance. {_NOISE}",
            "none",
            {"{{column}}": by("column", "drift", **EVERYONE, statistic="psi")},
            limits=_LIMITS,
        ),
        lines(
            "Each group's share",
            "The share of the window's predictions that each group has.",
            "percentunit",
            {
                "{{group}}": f"{by('group', 'window_predictions')} / "
                f"scalar({by('', 'window_predictions', **EVERYONE)})"
            },
        ),
    ]


def _together():
    joint = [
        lines(
            f"Joint drift: {name}",
            f"{meaning} of all the features together, against the group's part of the reference. "
            "It moves when features change together. Over all versions; noisy in small groups.",
            "none",
            {"{{group}}": _groups("group", "joint_drift", version="all", statistic=name.lower())},
            width=8,
        )
        for name, meaning in (
            ("MMD", "The squared maximum mean discrepancy"),
            ("LSDD", "The least-squares density difference"),
        )
    ]
    proxies = lines(
        "Proxies for $attribute",
        "How much each column reveals of the attribute, from nothing to all of it. "
        "Corrected for sample size. Over all versions, in the longest window.",
        "percentunit",
        {"{{column}}": by("column", "proxy_strength", version="all", window=None)},
        width=8,
    )
    return [*joint, proxies]


def _one_column():
    column = {"column": "$column"}
    return [
        bars(
            "$column: reference and now",
            "The whole population's share in each bin, over all versions. Bins are fixed on the reference.",
            "percentunit",
            "bin",
            {
                "reference": by("bin", "reference_distribution_ratio", **column),
                "now": by("bin", "distribution_ratio", **column),
            },
        ),
        lines(
            "$column: $statistic by group",
            f"Each group against its own part of the reference. {_NOISE}",
            "none",
            {"{{group}}": _groups("group", "drift", **column, statistic="$statistic")},
        ).height(10),
        lines(
            "$column: missing",
            "The share of predictions with no usable value.",
            "percentunit",
            {"{{group}}": _groups("group", "missing_ratio", **column)},
        ),
        lines(
            "$column: unseen",
            "The share with a category that the reference lacks, or a number outside its range.",
            "percentunit",
            {"{{group}}": _groups("group", "unseen_ratio", **column)},
        ),
    ]


def build():
    variables = [
        *slice_variables(series("drift", attribute="!all", column="!prediction")),
        variable("column", series("drift", column="!prediction"), default="score"),
        variable("statistic", series("drift", column="$column"), default="psi"),
    ]
    sections = {
        "Findings": [findings("Open findings")],
        "All columns": _columns(),
        "One column": _one_column(),
        "Joint drift and proxies": _together(),
    }
    return board("Drift", __doc__, variables, sections)
