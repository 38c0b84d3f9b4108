"""Which of the judge's tallies a shard's reports may be added to.

A new sheet, such as one for new bins or another threshold, must first get all that the shard's ledger holds.
Else a correction would take back what it never had. So a report says which sheets have had that, and a
shard that finds new ones in the judge's state sends its ledger's rows for those alone.
"""

from collections.abc import Sequence
from zlib import crc32

import msgspec

from monitor.engine.model import Model
from monitor.tally.tallies import Part


class Coverage(msgspec.Struct, frozen=True):
    # The sheets and references that are numbered up to this, in the views that have these checksums.
    numbers: int = 0
    views: frozenset[int] = frozenset()
    # While the first bins are learnt, the judge keeps all the rows, and fills the new sheets itself. That way
    # it has them as they were at that moment, like one worker. This is the revision and the reference's
    # generation under which the shard has sent it every row.
    kept_in: tuple[int, int] | None = None

    @classmethod
    def of(cls, model: Model) -> "Coverage":
        """All that the model has."""
        state = model.tallies.state
        views = frozenset(crc32(view.encode()) for sheet in state.sheets.values() for view in sheet.views)
        return cls(state.numbers, views)

    def includes(self, other: "Coverage") -> bool:
        return self.numbers >= other.numbers and self.views >= other.views

    def has(self, number: int, view: str) -> bool:
        return number <= self.numbers and crc32(view.encode()) in self.views


class Reporting(msgspec.Struct, frozen=True):
    """What a joiner says besides its tables."""

    covers: Coverage
    # For the rows of its ledger: they are for what is in this and not in `covers`.
    filling: Coverage | None = None
    attributes_on_predictions: frozenset[str] = frozenset()

    def parts(self, model: Model, parts: Sequence[Part], *, reference: bool) -> list[Part]:
        """The views of these parts, or of their references, that the report adds to."""
        chosen = []
        for part in parts:
            state = model.tallies.state.sheets[part.sheet.name]
            number = state.reference_number if reference else state.number
            if model.reference.in_ledger(part):
                views = tuple(view for view in part.views if self._adds_to(number, state.views[view]))
            else:
                views = () if self.filling else part.views
            chosen += [Part(part.sheet, views)] if views else []
        return chosen

    def _adds_to(self, number: int, view: str) -> bool:
        covered = self.covers.has(number, view)
        return self.filling.has(number, view) and not covered if self.filling else covered
