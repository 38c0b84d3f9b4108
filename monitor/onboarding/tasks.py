"""Whether a sample is of a binary, a multiclass or a regression model."""

from typing import NamedTuple

from monitor.config.model import MAX_CLASSES
from monitor.errors import UserError
from monitor.onboarding.columns import Column
from monitor.onboarding.roles import Sample, is_class, is_yes_or_no
from monitor.words import folded


class Task(NamedTuple):
    name: str
    classes: list[str]


def settle_task(sample: Sample, labels: Sample, given: str | None) -> Task:
    """Gives roles to an output and an outcome that were passed over for not holding two classes."""
    output, outcome = sample.by_name("prediction") or sample.roles.get("score"), labels.by_name("label")
    name = given or _guess(output, outcome, sample.roles.get("score"))
    if name == "binary" or output is None:
        return Task("binary", [])
    if sample.roles.get("score") is output:
        del sample.roles["score"]
    sample.roles["prediction"] = output
    if outcome:
        labels.roles["label"] = outcome
    columns = [output, outcome] if outcome else [output]
    for column in columns:
        if name == "regression" and column.numbers is None:
            raise UserError(f"`{column.name}` must hold numbers, for regression")
    if name == "regression":
        return Task(name, [])
    classes = {folded(value): value for column in reversed(columns) for value in column.counts}
    if not 3 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"a multiclass model has 3 to {MAX_CLASSES} classes, and the sample has {len(classes):,}"
        )
    return Task(name, sorted(classes.values(), key=lambda it: (len(it) if it.isdecimal() else 0, folded(it))))


def _guess(output: Column | None, outcome: Column | None, score: Column | None) -> str:
    if output is None:
        return "binary"
    discrete = output.distinct <= MAX_CLASSES and (output.numbers is None or output.whole)
    if outcome is None:
        # Numbers could as well be a score.
        words = discrete and output.numbers is None and output is not score
        return "multiclass" if words and _several(output) else "binary"
    shared = {*map(folded, output.counts)} & {*map(folded, outcome.counts)} if discrete else set()
    if len(shared) > 2 and outcome.distinct <= MAX_CLASSES:
        return "multiclass"
    amounts = output.numbers is not None and outcome.numbers is not None and not is_class(output)
    probability = output.within(0, 1) and (outcome.whole or not outcome.within(0, 1))
    return "regression" if amounts and _several(outcome) and not probability else "binary"


def _several(column: Column) -> bool:
    return column.distinct > 2 and not is_yes_or_no(column)
