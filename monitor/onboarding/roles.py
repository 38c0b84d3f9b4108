"""Which columns of a sample play which role, and what their classes mean. What is unclear is asked."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from monitor.config.load import suggestion
from monitor.decode.values import as_numbers, as_words
from monitor.errors import UserError
from monitor.files.source import match_names
from monitor.ledger.classes import NO, YES
from monitor.onboarding.columns import Column
from monitor.words import folded

MOST_CLASSES = 5
MOST_ROWS = 200_000


class Role(NamedTuple):
    names: str  # usual ones, the likeliest first
    fits: Callable[[Column], bool]
    # For a column of another name. It counts only if no other column is as likely.
    likely: Callable[[Column], bool] = lambda column: False


def is_class(column: Column) -> bool:
    return column.distinct <= MOST_CLASSES and (column.numbers is None or column.whole)


def is_yes_or_no(column: Column) -> bool:
    rows = sum(rows for value, rows in column.counts.items() if folded(value) in YES | NO)
    return rows >= 0.9 * len(column.words)


# In the order in which they choose: a column named `prediction` that holds no classes is the score.
ROLES = {
    "id": Role(
        "id prediction_id request_id inference_id event_id uuid",
        lambda column: True,
        lambda column: column.named_as_id and column.unique,
    ),
    "timestamp": Role(
        "timestamp event_time ts datetime time created_at date",
        lambda column: column.holds_times or column.plain_name == "timestamp",
        lambda column: column.holds_times and not {"birth", "dob", "born", "birthdate"} & set(column.tokens),
    ),
    "version": Role("version model_version", lambda column: True),
    "prediction": Role("prediction predicted y_pred pred predicted_label predicted_class decision", is_class),
    "score": Role(
        "score probability predicted_probability y_pred_proba y_score y_prob proba prob prediction y_pred",
        lambda column: column.numbers is not None,
        lambda column: (
            bool({"score", "probability", "proba", "prob"} & set(column.tokens)) and column.within(0, 1)
        ),
    ),
    "label": Role("label y_true target ground_truth outcome actual truth y", is_class),
}


class Sample:
    def __init__(self, source: str, table: pl.DataFrame) -> None:
        if table.is_empty():
            raise UserError(f"{source}: there are no rows")
        self.source = source
        self.rows = table.height
        # Rows from all over, as a file may be sorted.
        self.table = table if table.height <= MOST_ROWS else table.sample(MOST_ROWS, seed=0)
        self.columns = {series.name: Column(series) for series in self.table}
        self.roles: dict[str, Column] = {}

    def find(self, name: str) -> Column | None:
        found = match_names([name], list(self.columns))
        return self.columns[found[name]] if found else None

    def by_name(self, role: str) -> Column | None:
        """The column that has the role, or else one that is named for it, whatever it holds."""
        columns = {it.plain_name: it for it in self.columns.values()}
        usual = (columns[name] for name in ROLES[role].names.split() if name in columns)
        return self.roles.get(role) or next(usual, None)

    def lacks(self, name: str) -> UserError:
        return UserError(f"{self.source}: there is no column `{name}`; {suggestion(name, self.columns)}")

    def assign(self, named: Mapping[str, str], wanted: list[str], groups: list[str]) -> None:
        """Give the `wanted` roles to the columns `named` for them, or else to the likeliest."""
        self.roles = {role: it for role in wanted if role in named and (it := self.find(named[role]))}
        taken = {it.name for it in (*self.roles.values(), *map(self.find, groups)) if it}
        for role in (role for role in wanted if role not in self.roles):
            names, fits, likely = ROLES[role]
            free = [column for column in self.columns.values() if column.name not in taken]
            usual = [it for name in names.split() for it in free if it.plain_name == name and fits(it)]
            found = usual[:1] or [column for column in free if likely(column)]
            if len(found) > 1 and role not in named:
                choices = ", ".join(column.name for column in found)
                raise UserError(f"{self.source}: which of {choices} is the {role}? Say it with --{role}")
            if len(found) == 1 and (role not in named or role in ("id", "timestamp")):
                self.roles[role] = found[0]
                taken.add(found[0].name)


class Classes(NamedTuple):
    positive: str
    negative: str | None  # None where it goes without saying


def classes_of(column: Column, positive: str | None, option: str) -> Classes:
    if not is_class(column):
        raise UserError(
            f"`{column.name}` should hold two classes, and has {column.distinct:,} values; see --task"
        )
    values = {folded(value): value for value in column.counts}
    if folded(positive or "1") in YES | NO and is_yes_or_no(column):
        return Classes(positive or "1", None)
    if positive is None or (folded(positive) not in values and len(values) > 1):
        choices = ", ".join(sorted(values.values()))
        raise UserError(f"which value of `{column.name}` is positive? Give {option} with one of: {choices}")
    others = (value for key, value in values.items() if key != folded(positive))
    return Classes(values.get(folded(positive), positive), next(others, None))


class Cut(NamedTuple):
    high_is_positive: bool
    threshold: float | None  # None where no threshold gives the sample's decisions, or the default does


def cut_between(score: Column, decision: Column, positive: str) -> Cut:
    """How the sample's decisions follow from its scores."""
    spellings = next((side for side in (YES, NO) if folded(positive) in side), {folded(positive)})
    chosen = as_words(decision.raw).values.str.to_lowercase().is_in(list(spellings))
    scores = as_numbers(score.raw).values
    yes, no = (scores.filter(mask).drop_nulls().to_numpy() for mask in (chosen, ~chosen))
    if not len(yes) or not len(no):
        return Cut(True, None)
    sign = 1 if yes.mean() >= no.mean() else -1
    least, most = (sign * yes).min(), (sign * no).max()
    if least <= most or (most < sign * 0.5 <= least and score.within(0, 1)):
        return Cut(sign > 0, None)
    roundest = (cut for digits in range(-3, 16) if most < (cut := round((least + most) / 2, digits)) <= least)
    return Cut(sign > 0, float(sign * next(roundest, least)))
