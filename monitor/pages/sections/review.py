"""What human review does to the model's decisions, and to its gaps."""

from typing import Any

from monitor.findings.wording import rate_name
from monitor.pages.blocks import Block, Column, Section
from monitor.pages.view import View


def section(view: View) -> Section:
    flagged = view.about("review_gap")
    overrides = [
        (Column(direction, title, "share"), view.estimates("override_ratio", direction=direction))
        for direction, title in (
            ("to_positive", "Negative turned positive"),
            ("to_negative", "Positive turned negative"),
        )
    ]
    blocks: list[Block] = [view.table("Overrides", overrides, flagged=flagged)]
    for rate in view.choices("reviewed_gap", "rate"):
        columns: list[tuple[Column, Any]] = [
            (Column("model", "The model's", "points"), view.estimates("gap", rate=rate)),
            (Column("reviewed", "After review", "points"), view.estimates("reviewed_gap", rate=rate)),
        ]
        flagged = view.about("review_gap", subject=rate)
        blocks.append(
            view.table(
                f"Gap in {rate_name(rate)}",
                columns,
                flagged=flagged,
                of_gaps=True,
                folded=not flagged and rate != "selection",
            )
        )
    return Section(
        "review",
        "Human review",
        "The share of the model's decisions that review overturned, and the gaps to the baseline before and "
        "after it, in points. A decision that no one reviewed stands as the model made it.",
        blocks,
    )
