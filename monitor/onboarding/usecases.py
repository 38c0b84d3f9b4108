"""Which fairness criteria suit which kind of decision, and why."""

from typing import NamedTuple


class UseCase(NamedTuple):
    criteria: list[str]
    favourable: str
    why: str


GENERAL = UseCase(
    ["equalized_odds"],
    "positive",
    "Both kinds of error should fall on all groups alike. `init --use-case` picks for credit, fraud, hiring "
    "or screening.",
)
USE_CASES = {
    "credit": UseCase(
        ["demographic_parity", "predictive_parity"],
        "positive",
        "Credit, where positive means approved and repaid. A refused loan has no outcome, so error rates "
        "cannot be known. These two can: who is approved, and how many of the approved repay.",
    ),
    "fraud": UseCase(
        ["equalized_odds"],
        "negative",
        "Fraud, where positive means flagged. The harm is a false alarm on an honest customer, and fraud "
        "that is missed. False alarms are rare, so the ratio of their rates counts, and not only the "
        "difference. Where only fraud is ever reported, set labels.default too.",
    ),
    "hiring": UseCase(
        ["demographic_parity"],
        "positive",
        "Hiring, where positive means shortlisted. Nobody learns how a rejected candidate would have done, "
        "so selection rates are compared. The default ratio of 0.8 is the four-fifths rule.",
    ),
    "screening": UseCase(
        ["equal_opportunity"],
        "positive",
        "Screening, where positive means referred for care or help. The harm is a missed case, and groups "
        "truly differ in need, so the share of cases found is compared, and not the share referred.",
    ),
}
