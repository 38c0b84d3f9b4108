"""All the models of one daemon, on one store.

A commit has these steps. Nothing is durable before the last, so a crash anywhere repeats whole batches.

1. Changed buckets go from the page cache to the store's pending writes, beside the ledger's records.
2. So does each model's state, and the source's checkpoint.
3. The store writes them all as one atomic, synced batch.
"""

import logging
import secrets
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import msgspec

from monitor.catalogue import Samples, declare
from monitor.config.base import parse_duration
from monitor.config.model import ModelConfig
from monitor.engine.model import Model, load_state
from monitor.ledger.cabinets import HashedCabinet
from monitor.ledger.ledger import EXPIRY_BATCH
from monitor.state.store import Space, Store
from monitor.tally.pages import Pages
from monitor.times import END_OF_TIME

log = logging.getLogger(__name__)

EVALUATED = declare("evaluation_success", "1 if the model's last evaluation worked, else 0.", "model")

# What a record may take on disk, with its key, its place in the expiry queue and room for compaction.
DISK_PER_RECORD = 100
_STATE_KEY = b"engine"


class EngineState(msgspec.Struct):
    secret: bytes = msgspec.field(default_factory=lambda: secrets.token_bytes(32))
    # A model keeps its number when it leaves the config, and finds its state again if it comes back.
    models: dict[str, int] = {}
    checkpoint: bytes = b"null"


class Engine:
    """Not thread-safe. `tick` is called now and then during long work, and may raise to abandon it."""

    def __init__(
        self,
        models: Mapping[str, ModelConfig],
        store: Store,
        *,
        min_count: int = 0,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._store = store
        self._min_count = min_count
        self._pages = Pages()
        stored = store.meta.get(_STATE_KEY)
        self._state = EngineState() if stored is None else msgspec.msgpack.decode(stored, type=EngineState)
        self.models: dict[str, Model] = {}
        for name, config in models.items():
            self._state.models.setdefault(name, len(self._state.models))
            self._open(name, config, tick).start()

    @classmethod
    def as_stored(cls, store: Store) -> "Engine":
        """For reading only: every model that the store holds, under the config that it last ran with."""
        engine = cls({}, store)
        for name in engine._state.models:
            config = ModelConfig.model_validate(load_state(engine._space(name)).config)
            model = engine._open(name, config, lambda: None)
            model.tallies.configure(model.reference.state.bins, model.now)
        return engine

    def _open(self, name: str, config: ModelConfig, tick: Callable[[], None]) -> Model:
        cabinet = HashedCabinet(self._store.rows, self._prefix(name), self._state.secret)
        self.models[name] = Model(name, config, self._space(name), cabinet, self._pages, tick)
        return self.models[name]

    @property
    def checkpoint(self) -> Any:
        """What was passed to the last commit."""
        return msgspec.json.decode(self._state.checkpoint)

    def commit(self, checkpoint: Any) -> None:
        self._pages.flush()
        for model in self.models.values():
            model.save()
        self._state.checkpoint = msgspec.json.encode(checkpoint)
        self._store.meta.put(_STATE_KEY, msgspec.msgpack.encode(self._state))
        self._store.commit()

    def evaluate(self) -> list[Samples]:
        """One model's failure leaves the others published, and its own statistics absent."""
        samples: list[Samples] = []
        for name, model in self.models.items():
            try:
                samples += [*model.evaluate(self._min_count), Samples(EVALUATED, 1, {"model": name})]
            except Exception:
                log.exception("Evaluation of model %s failed", name)
                samples += [*model.health(), Samples(EVALUATED, 0, {"model": name})]
        return samples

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
        for name in self._state.models.keys() - self.models.keys():
            space = self._space(name)
            state = load_state(space)
            if state.ledger.records and (
                everything or now > state.now + parse_duration(state.config["labels"]["horizon"])
            ):
                records = list(islice(self._store.rows.scan_prefix(self._prefix(name)), EXPIRY_BATCH))
                self._store.rows.put_many((key, None) for key, _ in records)
                if not records:
                    for part in (space.within(b"queue"), space.within(b"held")):
                        part.delete(part.scan())
                    state.ledger.records, state.ledger.complete_since = 0, state.now
                    state.ledger.waiting = dict.fromkeys(state.ledger.waiting, 0)
                    self._store.meta.put(space.key(), msgspec.msgpack.encode(state))
                return True
        return False

    def _prefix(self, name: str) -> bytes:
        return self._state.models[name].to_bytes(2, "big")

    def _space(self, name: str) -> Space:
        return Space(self._store.meta, b"model/" + self._prefix(name) + b"/")
