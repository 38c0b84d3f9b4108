"""What is stored of a model besides its records, buckets and journal."""

from typing import Any

import msgspec

from monitor.engine.reference import ReferenceState
from monitor.engine.schedule import Schedule
from monitor.findings.book import BookState
from monitor.ledger.codebook import CodebookState
from monitor.ledger.intake import Intake
from monitor.ledger.ledger import LedgerState
from monitor.state.store import Space
from monitor.tally.tallies import TalliesState


class ModelState(msgspec.Struct):
    """Part of the state's format."""

    now: int = 0
    config: dict[str, Any] = {}
    codebook: CodebookState = msgspec.field(default_factory=CodebookState)
    ledger: LedgerState = msgspec.field(default_factory=LedgerState)
    tallies: TalliesState = msgspec.field(default_factory=TalliesState)
    reference: ReferenceState = msgspec.field(default_factory=ReferenceState)
    intake: Intake = msgspec.field(default_factory=Intake)
    schedule: Schedule = msgspec.field(default_factory=Schedule)
    findings: BookState = msgspec.field(default_factory=BookState)
    looked: int = 0


def load_state(space: Space) -> ModelState:
    stored = space.table.get(space.key())
    return ModelState() if stored is None else msgspec.msgpack.decode(stored, type=ModelState)
