"""The first half of a model: it files events, and works out what they change."""

from abc import ABC, abstractmethod

import msgspec

from monitor.config.model import ModelConfig
from monitor.engine.state import load_state
from monitor.ledger.cabinets import Cabinet
from monitor.ledger.codebook import Codebook
from monitor.ledger.ledger import EXPIRY_BATCH, Ledger
from monitor.ledger.records import Changes
from monitor.state.store import Space


class Joining(ABC):
    def __init__(self, name: str, config: ModelConfig, space: Space, cabinet: Cabinet) -> None:
        self.name = name
        self.config = config
        self._space = space
        self.state = state = load_state(space)
        # Where labels have a topic, a prediction's field of that name may well be the predicted label.
        self.inline_labels = not (config.topics and config.topics.labels)
        self.codebook = Codebook(state.codebook, config)
        self.ledger = Ledger(state.ledger, cabinet, space.within(b"queue"), self.codebook, config.labels)

    @property
    def now(self) -> int:
        return self.state.now

    def start(self) -> None:
        """Bring the stored state into line with the config."""
        self.state.config = self.config.model_dump(mode="json")

    def save(self) -> None:
        self._space.table.put(self._space.key(), msgspec.msgpack.encode(self.state))

    def expire(self, until: int, reason: str, most: int = EXPIRY_BATCH) -> bool:
        """Expire some of the records that arrived before `until`. False when there are none left."""
        changes = self.ledger.expire(until, reason, most)
        if changes is not None:
            self._tally(changes)
        return changes is not None

    def housekeep(self) -> bool:
        """True while there is more to do."""
        self.ledger.forget_arrivals()
        return self.expire(self.now - self.config.labels.horizon, "horizon")

    @abstractmethod
    def _tally(self, changes: Changes) -> None:
        """Where changes go."""
