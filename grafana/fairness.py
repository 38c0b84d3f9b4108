"""One model's rates and gaps by group, with their intervals and the tolerance."""

from grafana.board import board, slice_variables, variable
from grafana.panels import band, bars, by, findings, labelled, lines, per_group, rows, series

_TOLERANCE = by("", "tolerance", section="fairness")
_LIMITS = (_TOLERANCE, f"-{_TOLERANCE}")
_ABOUT_LIMITS = (
    "The dashed lines are fairness.tolerance. A rare error is also held to fairness.ratio, and an accepted "
    "gap to its own tolerance."
)


def _with_interval(name, heading, labels="group", rate="$rate"):
    ends = {heading: name, f"{heading} from": f"{name}_lower", f"{heading} to": f"{name}_upper"}
    return {column: by(labels, metric, rate=rate) for column, metric in ends.items()}


def _rates():
    """In plain numbers and not percent, as `$rate` may be a regression model's mean."""
    counts = {
        "predictions": by("group", "window_predictions"),
        "labelled": labelled("group"),
    }
    detectable = {"smallest gap that would show": by("group", "detectable_gap", rate="$rate")}
    return [
        rows(
            "$rate by $attribute",
            "Each group's rate and its gap to the baseline, with 95% intervals. A rate is empty where it "
            "has no cases, or too few to be shown. The last column, for the rates that are "
            "judged, is the smallest gap that the last year's data would reveal.",
            "none",
            ["group"],
            counts | _with_interval("rate", "rate") | _with_interval("gap", "gap") | detectable,
            units=dict.fromkeys(counts, "short"),
        ),
        lines(
            "$rate over time",
            "Each group's rate in the window. Rates that need labels count them when they became known.",
            "none",
            {"{{group}}": by("group", "rate", rate="$rate")},
        ),
        lines(
            "Gap to the baseline",
            f"Each group's rate minus its baseline's. Small groups swing by chance. {_ABOUT_LIMITS}",
            "none",
            {"{{group}}": by("group", "gap", rate="$rate")},
            limits=_LIMITS,
        ),
    ]


def _estimates():
    assumption = (
        "Estimated from the scores of the window's predictions, calibrated on a labelled reference. While "
        "concept_drift is open for a group or its baseline, the assumption has failed: NOT TRUSTED. "
        "Not shown for intersections."
    )
    trusted = by("group", "estimates_trusted")
    mark = (
        f'label_replace({trusted} == 1, "trust", "trusted", "", "") or '
        f'label_replace({trusted} == bool 0 == 1, "trust", "NOT TRUSTED", "", "")'
    )

    def marked(expr):
        return f"{expr} * on (group) group_left (trust) ({mark})"

    errors = {"labels": "group, rate", "rate": "~tpr|fpr"}
    columns = _with_interval("estimated_rate", "estimate", **errors) | _with_interval(
        "estimated_gap", "gap", **errors
    )
    return [
        rows(
            "Estimated error rates by $attribute",
            f"With 95% intervals that include the calibration's own error. {assumption}",
            "percentunit",
            ["group", "rate", "trust"],
            {heading: marked(expr) for heading, expr in columns.items()},
            width=14,
        ),
        lines(
            "Estimated gap to the baseline",
            f"{assumption} {_ABOUT_LIMITS}",
            "percentunit",
            {"{{group}} {{rate}} ({{trust}})": marked(columns["gap"])},
            limits=_LIMITS,
            width=10,
        ),
    ]


def _calibration():
    scores = {
        "calibration error": "ece",
        "Brier score": "brier",
        "generalized FPR": "generalized_fpr",
        "generalized FNR": "generalized_fnr",
    }
    curve = {"group": "~$group", "version": "all", "window": None}
    return [
        rows(
            "Calibration by $attribute",
            "For scores from 0 to 1. The calibration error is the mean distance between score and outcome. "
            "The generalized FPR is the negatives' mean score; the FNR, one minus the positives'.",
            "none",
            ["group"],
            {heading: by("group", "calibration", statistic=name) for heading, name in scores.items()},
        ),
        per_group(
            bars(
                "$group: reliability",
                "For each range of scores, the mean score beside the share that was positive. They are equal "
                "if the scores are calibrated. Over all versions, in the longest window.",
                "percentunit",
                "bin",
                {
                    "mean score": by("bin", "reliability_ratio", statistic="score", **curve),
                    "share positive": by("bin", "reliability_ratio", statistic="outcome", **curve),
                },
                width=24,
            )
        ),
    ]


def _review():
    selection = {"labels": "group", "rate": "selection"}
    overrides = {
        f"turned {outcome}": by("group", "override_ratio", direction=f"to_{outcome}")
        for outcome in ("positive", "negative")
    }
    gaps = {"model's gap": by("group", "gap", rate="selection")}
    return [
        rows(
            "Human review by $attribute",
            "The share of the model's negative, and of its positive, decisions that review overturned; and "
            "the gap in selection rate before and after, with its 95% interval. Needs fields.decision.",
            "percentunit",
            ["group"],
            overrides | gaps | _with_interval("reviewed_gap", "final gap", **selection),
            width=14,
        ),
        lines(
            "Decisions that flip for a twin",
            "The share of counterfactual twins, which differ only in a protected attribute, that got another "
            "decision than the original. Needs fields.twin.",
            "percentunit",
            {"{{group}}": by("group", "twin_flip_ratio")},
            width=10,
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
        variable("group", series("window_predictions"), many=True),
    ]
    gap = band(
        "$group: gap in $rate",
        f"The gap to the baseline, inside its 95% interval. The baseline itself has none. {_ABOUT_LIMITS}",
        "gap",
        limits=_LIMITS,
        rate="$rate",
    )
    sections = {
        "Findings": [findings("Open findings")],
        "Rates and gaps": _rates(),
        "Each group's gap": [gap],
        "Without labels: assumes that a score means what it did in the reference": _estimates(),
        "Calibration": _calibration(),
        "Review and twins": _review(),
        "Summaries": _summaries(),
    }
    return board("Fairness", __doc__, variables, sections)
