"""The terms of a report, for a reader who has not seen the manual."""

from monitor.config.events import for_role
from monitor.config.model import ModelConfig
from monitor.findings.criteria import judged_rates
from monitor.findings.wording import rate_name

OF_CLASSES = {
    "Selection rate": "The share of predictions that are positive.",
    "True positive rate (TPR)": "Of the cases that turned out positive, the share predicted positive.",
    "False positive rate (FPR)": "Of the cases that turned out negative, the share predicted positive.",
    "PPV and NPV": "The shares of positive, and of negative, predictions that turned out right.",
    "Prevalence": "The share of labelled cases that turned out positive.",
    "Interval": "95%: Wilson's for a rate, and Newcombe's for a gap. Both take rows as independent.",
}
OF_REGRESSION = {
    "Mean output": "The mean of what the model predicted. It needs no labels.",
    "Mean error": "The mean of the output minus the label.",
    "MAE and RMSE": "The mean absolute error, and the root of the mean squared error.",
    "Interval": "95%: Student's. It takes rows as independent.",
}
# By the section that uses them.
OF_SECTIONS = {
    "gaps": {
        "Detectable": "The smallest gap that the data, up to a year of it, would show half of the time."
    },
    "drift": {"PSI": "Population stability index: the sum over bins of (p − q) ln(p / q)."},
    "joint": {"MMD and LSDD": "Maximum mean discrepancy, and least-squares density difference."},
    "proxies": {"Reveals": "Mutual information, as a share of the attribute's entropy (Theil's U)."},
    "calibration": {
        "Expected calibration error": "The mean distance between score and outcome, over ten equal bins.",
        "Brier score": "The mean squared difference between score and label.",
        "Generalized FPR and FNR": "The mean score of the negatives, and one minus that of the positives.",
    },
}


def definitions(config: ModelConfig, min_count: int, sections: list[str]) -> dict[str, str]:
    criteria = ", ".join(name.replace("_", " ") for name in config.fairness.criteria) or "none"
    rates = "; ".join(dict.fromkeys(rate_name(rate.partition(":")[0]) for rate in judged_rates(config)))
    terms = {
        "Criteria": f"{criteria.capitalize()}." + (f" Compared between groups: {rates}." if rates else ""),
        "Gap": "A group's rate minus that of its baseline: the group named in the config, or the largest.",
        "Tolerance": _tolerance(config),
        "Finding": "Evidence that something is beyond its tolerance, strong enough to allow for every group, "
        f"column and repeated look. False ones are held to {config.findings.false_per_year:g} a year.",
    }
    if config.task == "binary":
        terms["Positive"] = (
            f"The outcome “{for_role(config.positive, 'label')}”, and the decision to expect it. "
            f"The {config.favourable} decision is the one that people want."
        )
    elif config.task == "multiclass":
        terms["Positive"] = "Each class in turn, against all the others."
    if min_count:
        terms["Withheld"] = f"A group's figures are left out wherever it has fewer than {min_count} people."
    terms |= OF_REGRESSION if config.task == "regression" else OF_CLASSES
    return terms | {term: text for name in sections for term, text in OF_SECTIONS.get(name, {}).items()}


def _tolerance(config: ModelConfig) -> str:
    fairness = config.fairness
    if config.task == "regression":
        return f"A difference of up to {fairness.amount or '0.1 standard deviations of the output'}."
    difference = f"A difference of up to {100 * fairness.tolerance:g} points"
    if not fairness.ratio:
        return f"{difference}."
    ratios = f"{fairness.ratio:g} to {1 / fairness.ratio:.3g}"
    return f"{difference}, and a ratio of errors or of favourable decisions from {ratios}."
