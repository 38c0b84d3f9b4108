"""The terms of a report, for a reader who has not seen the manual."""

from monitor.config.events import for_role
from monitor.config.model import ModelConfig
from monitor.findings.criteria import judged_rates
from monitor.pages.view import rate_name

RATES = {
    "Selection rate": "The share of predictions that are positive.",
    "True positive rate (TPR)": "Of the cases that turned out positive, the share predicted positive.",
    "False positive rate (FPR)": "Of the cases that turned out negative, the share predicted positive.",
    "PPV and NPV": "The shares of positive, and of negative, predictions that turned out right.",
    "Prevalence": "The share of labelled cases that turned out positive.",
    "Interval": "95%: Wilson's for a rate, and Newcombe's for a gap. Both take rows as independent.",
    "Detectable": "The smallest gap that the last year's data would show half of the time.",
    "PSI": "Population stability index: the sum over bins of (p − q) ln(p / q), against the reference.",
}


def definitions(config: ModelConfig, min_count: int) -> dict[str, str]:
    fairness = config.fairness
    criteria = ", ".join(name.replace("_", " ") for name in fairness.criteria) or "None"
    rates = "; ".join(map(rate_name, judged_rates(config)))
    ratio = (
        f", and a ratio of errors or of favourable decisions from {fairness.ratio:g} to {1 / fairness.ratio:.3g}"
        if fairness.ratio
        else ""
    )
    terms = {
        "Positive": f"The outcome “{for_role(config.positive, 'label')}”, and the decision to expect it. "
        f"The {config.favourable} decision is the one that people want.",
        "Criteria": f"{criteria.capitalize()}." + (f" Compared between groups: {rates}." if rates else ""),
        "Gap": "A group's rate minus that of its baseline: the group that the config names, or else the largest.",
        "Tolerance": f"A difference of up to {100 * fairness.tolerance:g} points{ratio}.",
        "Finding": "Evidence that something is beyond its tolerance, strong enough to allow for every group, column "
        f"and repeated look. The budget of false findings is {config.findings.false_per_year:g} a year.",
    }
    if min_count:
        terms["Withheld"] = (
            f"A group's figures are left out wherever fewer than {min_count} people are in it."
        )
    return terms | RATES
