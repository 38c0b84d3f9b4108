"""Which of the judge's tallies a shard's reports may be added to.

A new sheet, such as one for new bins or another threshold, must first get all that the shard's ledger holds.
Else a correction would take back what it never had. So a report says which sheets have had that, and a
shard that finds new ones in the judge's state sends its ledger's rows for those alone.
"""

from collections.abc import Mapping, Sequence

import msgspec

from monitor.engine.model import Model
from monitor.tally.tallies import Part


def era_of(revision: int, model: Model) -> int:
    """Changes with the config and with the reference."""
    return revision << 32 | model.reference.state.generation


class Coverage(msgspec.Struct, frozen=True):
    # The sheets, references and views that are numbered up to this.
    numbers: int = 0
    # While the first bins are learnt, the judge keeps all the rows, and fills the new sheets itself. That way
    # it has them as they were at that moment, like one worker. In this era, the shard has sent it every row.
    kept_in: int = 0

    def given(self, filled: Mapping[int, int]) -> "Coverage":
        """With what the judge has `filled` itself, which is by era."""
        return Coverage(max(self.numbers, filled.get(self.kept_in, 0)))


class Reporting(msgspec.Struct, frozen=True):
    """What a joiner says besides its tables."""

    covers: Coverage
    # For the rows of its ledger: they are for what is numbered after those, up to this.
    filling: int = 0
    attributes_on_predictions: frozenset[str] = frozenset()

    def parts(self, model: Model, parts: Sequence[Part], *, reference: bool) -> list[Part]:
        """The views of these parts, or of their references, that the report adds to."""
        chosen, views_numbers = [], model.tallies.state.views
        for part in parts:
            state = model.tallies.state.sheets[part.sheet.name]
            number = state.reference_number if reference else state.number
            if model.reference.in_ledger(part):
                views = tuple(
                    view
                    for view in part.views
                    if self._adds_to(max(number, views_numbers[state.views[view]]))
                )
            else:
                views = () if self.filling else part.views
            chosen += [Part(part.sheet, views)] if views else []
        return chosen

    def _adds_to(self, number: int) -> bool:
        return self.covers.numbers < number <= self.filling if self.filling else number <= self.covers.numbers
