"""Several models on one store: their numbers, their commit, and the disk that they share."""

import secrets
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec

from monitor.config.base import parse_duration
from monitor.engine.joining import Joining
from monitor.engine.state import load_state
from monitor.ledger.ledger import EXPIRY_BATCH
from monitor.state.store import Space, Store
from monitor.times import END_OF_TIME

# What a record may take on disk, with its key, its place in the expiry queue and room for compaction.
DISK_PER_RECORD = 100
_STATE_KEY = b"engine"

Kept = TypeVar("Kept", bound=Joining)


class EngineState(msgspec.Struct):
    secret: bytes = msgspec.field(default_factory=lambda: secrets.token_bytes(32))
    # A model keeps its number when it leaves the config, and finds its state again if it comes back.
    models: dict[str, int] = {}
    checkpoint: bytes = b"null"


class Keeper(Generic[Kept]):
    def __init__(self, store: Store) -> None:
        self._store = store
        stored = store.meta.get(_STATE_KEY)
        self.state = EngineState() if stored is None else msgspec.msgpack.decode(stored, type=EngineState)
        self.models: dict[str, Kept] = {}

    @property
    def checkpoint(self) -> Any:
        """What was passed to the last commit."""
        return msgspec.json.decode(self.state.checkpoint)

    def stage(self, checkpoint: Any) -> None:
        """Hand all that is in memory to the store's pending writes."""
        for model in self.models.values():
            model.save()
        self.state.checkpoint = msgspec.json.encode(checkpoint)
        self._store.meta.put(_STATE_KEY, msgspec.msgpack.encode(self.state))

    def commit(self, checkpoint: Any) -> None:
        self.stage(checkpoint)
        self._store.commit()

    def housekeep(self, max_size: int) -> bool:
        """Do a bounded part of the expiry. True while more is left."""
        more = [model.housekeep() for model in self.models.values()]
        # The files shrink only after compaction, so the budget is kept by counting records.
        room = max(max_size - self._store.meta.size(), max_size // 2) // DISK_PER_RECORD
        excess = sum(model.ledger.state.records for model in self.models.values()) - room
        if self._forget_removed_models(everything=excess > 0) or any(more):
            return True
        if excess <= 0:
            return False
        oldest = min(self.models.values(), key=lambda model: model.ledger.oldest())
        return oldest.expire(END_OF_TIME, "disk_budget", min(excess, EXPIRY_BATCH))

    def _forget_removed_models(self, *, everything: bool) -> bool:
        """Their records go once their horizon has passed, or as soon as the disk is needed."""
        now = max((model.now for model in self.models.values()), default=0)
        for name in self.state.models.keys() - self.models.keys():
            space = self.space(name)
            state = load_state(space)
            if state.ledger.records and (
                everything or now > state.now + parse_duration(state.config["labels"]["horizon"])
            ):
                records = list(islice(self._store.rows.scan_prefix(self.prefix(name)), EXPIRY_BATCH))
                self._store.rows.put_many((key, None) for key, _ in records)
                if not records:
                    for part in (space.within(b"queue"), space.within(b"held")):
                        part.delete(part.scan())
                    state.ledger.records, state.ledger.complete_since = 0, state.now
                    state.ledger.waiting = dict.fromkeys(state.ledger.waiting, 0)
                    self._store.meta.put(space.key(), msgspec.msgpack.encode(state))
                return True
        return False

    def prefix(self, name: str) -> bytes:
        """Of the model's keys. It is given when first asked for."""
        return self.state.models.setdefault(name, len(self.state.models)).to_bytes(2, "big")

    def space(self, name: str) -> Space:
        return Space(self._store.meta, b"model/" + self.prefix(name) + b"/")
