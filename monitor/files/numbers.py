"""Numbers as spreadsheets write them: decimal commas, and marks between thousands."""

from collections.abc import Sequence

import polars as pl

from monitor.errors import UserError

_SPACES = r"[\s'’]"
_GROUPS = r"[1-9][0-9]{0,2}"
# By decimal mark, the spellings that are numbers under it.
_SPELLINGS = {
    ".": rf"^[+-]?(?:[0-9]*|{_GROUPS}(?:(?:,|{_SPACES})[0-9]{{3}})+)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?$",
    ",": rf"^[+-]?(?:[0-9]*|{_GROUPS}(?:(?:\.|{_SPACES})[0-9]{{3}})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?$",
}
_EITHER = rf"^[+-]?{_GROUPS}[.,][0-9]{{3}}$"


class NumberSpelling:
    """Rewrites one file's numbers plainly, part by part.

    Most values show their own decimal mark. For 1,234 and 1.234, the rest of the column decides, or else
    the file's other columns.
    """

    def __init__(self) -> None:
        self._marks: dict[str, set[str]] = {}

    def plain(self, table: pl.DataFrame, names: Sequence[str], separator: str) -> pl.DataFrame:
        commas = separator == ";" or any("," in marks for marks in self._marks.values())
        casts = pl.DataFrame([table[name].cast(pl.Float64, strict=False) for name in names])
        if not commas and all(casts[name].null_count() == table[name].null_count() for name in names):
            return table.with_columns(casts)
        texts = {name: table[name].str.strip_chars().str.replace("−", "-", literal=True) for name in names}
        fits = {
            name: {mark: text.str.contains(_SPELLINGS[mark]) for mark in ".,"} for name, text in texts.items()
        }
        for name, fit in fits.items():
            shown = {mark for mark, other in (".,", ",.") if (fit[mark] & ~fit[other]).any()}
            self._marks[name] = self._marks.get(name, set()) | shown
        return table.with_columns(self._rewritten(name, texts[name], fits[name], separator) for name in names)

    def _rewritten(self, name: str, text: pl.Series, fit: dict[str, pl.Series], separator: str) -> pl.Series:
        marks = self._marks[name] or set().union(*self._marks.values())
        unclear = text.filter(text.str.contains(_EITHER))
        # Where commas part the cells, or no comma is in sight, a point is what it is everywhere else.
        if len(marks) != 1 and (separator == ";" or unclear.str.contains(",").any()) and unclear.len():
            raise UserError(
                f"column `{name}`: {unclear[0]} may have a decimal mark or a mark between thousands; "
                "save the numbers without marks between thousands, and with a decimal point"
            )
        by_comma = fit[","] if marks == {","} else fit[","] & ~fit["."]
        as_comma = text.str.replace_all(rf"\.|{_SPACES}", "").str.replace(",", ".", literal=True)
        as_point = text.str.replace_all(rf",|{_SPACES}", "")
        return as_comma.zip_with(by_comma, as_point.zip_with(fit["."], text))


def holds_numbers(text: pl.Series) -> bool:
    """Whether a column is all numbers, some of them with a comma or point."""
    text = text.str.strip_chars()
    return text.str.contains("|".join(_SPELLINGS.values())).all() and text.str.contains("[.,]").any()
