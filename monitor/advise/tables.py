"""The advice in words and tables, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from monitor.advise.advice import Advice

CAUTION = (
    "These figures hold for the data given; try a rule on other data before you use it. Deciding by group "
    "may be unlawful where you work."
)
_RATES = {"selection": "Selected", "tpr": "TPR", "fpr": "FPR"}


class Table(NamedTuple):
    title: str
    header: list[str]  # empty for a title that stands alone
    rows: list[list[str]]
    left: int = 1  # how many columns are text


def tables(advice: Advice) -> Iterator[Table]:
    if "policies" in advice:
        yield _overview(advice)
        for name, policy in outcomes(advice).items():
            rows = [
                [group, _rule(it, advice["high_score"]), *(f"{it[rate]:.1%}" for rate in _RATES)]
                for group, it in policy["groups"].items()
            ]
            title = f"{name}: {policy['meaning']}"
            yield Table(title, [advice["attribute"], "Positive for scores", *_RATES.values()], rows, 2)
        yield _withholding(advice["calibration_preserving"], advice["attribute"])
    rows = [
        [group, *("–" if weight is None else f"{weight:.3f}" for weight in weights.values())]
        for group, weights in advice["reweighing"].items()
    ]
    yield Table("Weights for retraining, by label", [advice["attribute"], "Negative", "Positive"], rows)


def outcomes(advice: Advice) -> dict[str, Any]:
    return ({"current": advice["current"]} if advice["current"] else {}) | dict(advice["policies"])


def _overview(advice: Advice) -> Table:
    rows = []
    for name, policy in outcomes(advice).items():
        rates = ([group[rate] for group in policy["groups"].values()] for rate in _RATES)
        gaps = (f"{100 * (max(values) - min(values)):.1f}" for values in rates)
        rows.append([name, f"{policy['profit_share']:.1%}", f"{policy['accuracy']:.1%}", *gaps])
    title = f"Share of the most profit at a break-even of {advice['break_even']:g}, and widest gaps in points"
    return Table(title, ["Policy", "Profit", "Accuracy", "Selection gap", "TPR gap", "FPR gap"], rows)


def _withholding(result: Mapping[str, Any], attribute: str) -> Table:
    if not result["feasible"]:
        return Table(f"Equal costs with calibration kept are out of reach. {result['reason']}", [], [])
    title = (
        f"With calibration kept: a {result['cost']} of {result['cost_after']:.1%} in each group, and "
        f"{result['profit_share']:.1%} of the most profit"
    )
    rows = [[group, *(f"{value:.1%}" for value in it.values())] for group, it in result["groups"].items()]
    return Table(title, [attribute, "Scores withheld", "Replaced by", "Cost before"], rows)


def _rule(group: Mapping[str, Any], high_score: str) -> str:
    """
    >>> steps = [{"threshold": 7, "chance": 1}, {"threshold": 5, "chance": 0.4}]
    >>> _rule({"thresholds": steps, "otherwise": 0}, "positive")
    '≥ 7; 40.0% of those ≥ 5'
    """
    if "thresholds" not in group:
        return "as decided"
    sign = "≥" if high_score == "positive" else "≤"
    parts = [
        f"{step['chance']:.1%} of those " * (step["chance"] < 1) + f"{sign} {step['threshold']:.6g}"
        for step in group["thresholds"]
    ]
    if group["otherwise"]:
        parts.append(f"{100 * group['otherwise']:.3g}% of " + ("the rest" if parts else "all"))
    return "; ".join(parts) or "none"
