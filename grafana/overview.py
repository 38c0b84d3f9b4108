"""All models: is anything wrong, and where?"""

from grafana.board import board, slice_variables
from grafana.panels import EVERYONE, by, findings, labelled, lines, newest, number, rows, series

_WATCHED = f"count({by('model', 'model_configured')})"


def _open(severity, labels=""):
    """Zero only where a gapwatch says so."""
    about = "model, version, kind, attribute, group, subject"
    each = by(about, "finding_info", version=None, attribute=None, severity=severity)
    return f"count by ({labels}) ({each}) or 0 * {by(labels, 'model_configured')}"


def build():
    now = [
        number("Models watched", "Models that a gapwatch serves at this moment.", "none", _WATCHED),
        number("Pages", "Open findings that are large and new.", "none", _open("page"), alarm_from=1),
        number(
            "Tickets", "Open findings that can wait for the morning.", "none", _open("ticket"), alarm_from=1
        ),
        number(
            "Cannot be judged",
            "Groups or criteria with too little data. For these, silence does not mean fair.",
            "none",
            f"sum({by('model', 'open_findings', kind='insufficient_data')})",
        ),
        number(
            "Behind the clock",
            "How far the slowest model is from the present. While it is large, all here describes the past.",
            "s",
            by("", "delay_seconds"),
            alarm_from=600,
        ),
        number(
            "Age of the numbers",
            "Time since the slowest gapwatch last computed its metrics.",
            "s",
            f"time() - min({series('last_evaluation_timestamp_seconds')})",
            alarm_from=180,
        ),
        findings("Open findings"),
    ]
    per_model = {
        "pages": _open("page", "model"),
        "tickets": _open("ticket", "model"),
        "predictions": by("model", "window_predictions", **EVERYONE),
        "labelled": labelled("model", **EVERYONE),
        "selection rate": by("model", "rate", **EVERYONE, rate="selection"),
        "accuracy": by("model", "rate", **EVERYONE, rate="accuracy"),
        "behind": by("model", "delay_seconds"),
    }
    table = rows(
        "Models",
        "Each model's open findings, and its totals in the window.",
        "short",
        ["model"],
        per_model,
        units={"selection rate": "percentunit", "accuracy": "percentunit", "behind": "s"},
    )
    above, below = (
        newest(f"gap_{end}", attribute=None, rate="~(selection|tpr|fpr)(:.*)?") for end in ("lower", "upper")
    )
    models = [
        table,
        lines(
            "Open findings by kind",
            "How many findings were open, over all chosen models.",
            "none",
            {"{{kind}}": f"sum by (kind) ({by('model, kind', 'open_findings')})"},
        ),
        lines(
            "Widest clear gap",
            "The largest gap in selection rate, TPR or FPR of any group, at the end of its 95% interval that "
            "is nearest to zero. Among many groups, a small one shows by chance.",
            "percentunit",
            {"{{model}}": f"max by (model) (clamp_min({above}, 0) + clamp_min(-{below}, 0))"},
        ),
        lines(
            "Largest drift of the whole population",
            "The highest PSI of any column. Drift in one group can hide here: see the Drift dashboard.",
            "none",
            {"{{model}}": by("model", "drift", **EVERYONE, statistic="psi")},
        ),
        lines(
            "Selection rate",
            "The share of predictions in the window that are positive.",
            "percentunit",
            {"{{model}}": by("model", "rate", **EVERYONE, rate="selection")},
        ),
    ]
    sections = {"Now": now, "Models": models}
    return board("Overview", __doc__, slice_variables(), sections, many_models=True)
