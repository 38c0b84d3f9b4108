"""One model's rates and gaps by group, with their intervals and the tolerance."""

from grafana.board import board, slice_variables, variable
from grafana.panels import band, by, findings, lines, rows, series

_TOLERANCE = by("", "tolerance", section="fairness")
_LIMITS = (_TOLERANCE, f"-{_TOLERANCE}")
_ABOUT_LIMITS = (
    "The dashed lines are fairness.tolerance. A rare error is also held to fairness.ratio, and an accepted "
    "gap to its own tolerance."
)


def _with_interval(name, heading):
    ends = {heading: name, f"{heading} from": f"{name}_lower", f"{heading} to": f"{name}_upper"}
    return {column: by("group", metric, rate="$rate") for column, metric in ends.items()}


def _rates():
    counts = {
        "predictions": by("group", "window_predictions"),
        "labelled": f"sum by (group) ({by('group, outcome', 'confusion')})",
    }
    detectable = {"smallest gap that would show": by("group", "detectable_gap", rate="$rate")}
    return [
        rows(
            "$rate by $attribute",
            "Each group's rate and its gap to the baseline, with 95% intervals. A rate is empty where it "
            "has no cases, or too few to be shown. The last column, for the rates that are "
            "judged, is the smallest gap that the last year's data would reveal.",
            "percentunit",
            ["group"],
            counts | _with_interval("rate", "rate") | _with_interval("gap", "gap") | detectable,
            units=dict.fromkeys(counts, "short"),
        ),
        lines(
            "$rate over time",
            "Each group's rate in the window. Rates that need labels count them when they became known.",
            "percentunit",
            {"{{group}}": by("group", "rate", rate="$rate")},
        ),
        lines(
            "Gap to the baseline",
            f"Each group's rate minus its baseline's. Small groups swing by chance. {_ABOUT_LIMITS}",
            "percentunit",
            {"{{group}}": by("group", "gap", rate="$rate")},
            limits=_LIMITS,
        ),
    ]


def _summaries():
    return [
        lines(
            "Parity differences",
            "The largest rate among the attribute's groups minus the smallest, as Fairlearn defines it. "
            "It has no interval, and is never zero on a sample.",
            "percentunit",
            {"{{criterion}}": by("criterion", "parity_difference")},
            width=8,
        ),
        lines(
            "Parity ratios",
            "The smallest rate among the attribute's groups over the largest; 1 is parity.",
            "none",
            {"{{criterion}}": by("criterion", "parity_ratio")},
            width=8,
        ),
        lines(
            "ROC AUC",
            "How well the score ranks each group's positives above its negatives, whatever the threshold.",
            "none",
            {"{{group}}": by("group", "roc_auc")},
            width=8,
        ),
    ]


def build():
    variables = [
        *slice_variables(series("window_predictions", attribute="!all")),
        variable("rate", series("rate"), default="tpr"),
        variable("group", series("gap"), many=True),
    ]
    gap = band(
        "$group: gap in $rate",
        f"The gap to the baseline, inside its 95% interval. {_ABOUT_LIMITS}",
        "gap",
        limits=_LIMITS,
        rate="$rate",
    )
    sections = {
        "Findings": [findings("Open findings")],
        "Rates and gaps": _rates(),
        "Each group's gap": [gap],
        "Summaries": _summaries(),
    }
    return board("Fairness", __doc__, variables, sections)
