"""The past of a daemon's models. A period is a time with one config and one reference.

The daemon keeps a copy of each period's state: its config, its bins and the numbers of its sheets. The daily
buckets of those sheets stay in the store, so a period can be opened again as the model that it was.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from monitor.config.model import ModelConfig
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.engine.state import ModelState, load_state
from monitor.ledger.cabinets import ColumnCabinet
from monitor.state.store import Space, Store
from monitor.tally.sheets import sheets_for
from monitor.times import DAY, floor_to

# Settings that change no figure of a report.
_OPERATIONAL = ("topics", "format", "windows", "history")
_MIN_COUNT = b"periods/min_count"
_WATCH = b"periods/watch/"


class Period(NamedTuple):
    start: int
    end: int
    model: Model


class Watch(msgspec.Struct):
    """When the daemon last watched a model, and since when each outage that had not ended then had lasted."""

    at: int
    outages: dict[str, int] = {}


def stored_watch(store: Store, model: str) -> Watch | None:
    return msgspec.json.decode(store.meta.get(_WATCH + model.encode()) or b"null", type=Watch | None)


def keep_watch(store: Store, model: str, watch: Watch) -> None:
    store.meta.put(_WATCH + model.encode(), msgspec.json.encode(watch))


class Recorder:
    """Call `record` before each commit."""

    def __init__(self, engine: Engine, store: Store, min_count: int) -> None:
        self._engine, self._store = engine, store
        self._recorded: dict[str, tuple[int, int, int]] = {}
        store.meta.put(_MIN_COUNT, msgspec.json.encode(min_count))
        self.record()

    def record(self) -> None:
        for name, model in self._engine.models.items():
            state = model.state
            # Sheets also come as a reference is learnt, and groups and versions as the days go by.
            progress = state.reference.generation, state.tallies.numbers, state.now // DAY
            if self._recorded.get(name) != progress:
                self._recorded[name] = progress
                self._keep(_space(self._store, name), state, state.now - model.config.history)

    def _keep(self, space: Space, state: ModelState, forgotten: int) -> None:
        copies = list(space.scan())
        start = 0
        if copies:
            start, latest = _decode(copies[-1][1])
            if _meaning(latest) != _meaning(state):
                start = floor_to(state.now, DAY)
        while len(copies) > 1 and _decode(copies[1][1])[0] < forgotten:
            space.delete([copies.pop(0)])
        space.table.put(space.key(start), msgspec.msgpack.encode((start, state)))


class Past(Engine):
    """A store that was opened read-only. It runs no model."""

    def __init__(self, store: Store) -> None:
        super().__init__({}, store)
        self.names = list(self.state.models)
        self.min_count: int | None = msgspec.json.decode(store.meta.get(_MIN_COUNT) or b"null")

    def periods(self, name: str) -> Iterator[Period]:
        """In whole days; that of a change belongs to the period after it. The last is the present."""
        space = self.space(name)
        present = load_state(space)
        states = dict(_decode(copy) for _, copy in _space(self._store, name).scan())
        start = max(states, default=0)
        if states and _meaning(states[start]) != _meaning(present):  # changed while the daemon was stopped
            start = floor_to(present.now, DAY)
        states[start] = present
        for (start, state), end in zip(states.items(), [*list(states)[1:], present.now + 1], strict=True):
            shared = {
                field: getattr(present.tallies, field) for field in ("slices", "levels", "earliest", "latest")
            }
            state.tallies = msgspec.structs.replace(state.tallies, **shared)
            # The write stays in memory, where the model finds it.
            space.table.put(space.key(), msgspec.msgpack.encode(state))
            model = Model(
                name, ModelConfig.model_validate(state.config), space, ColumnCabinet(0), self._pages
            )
            sheets = sheets_for(model.config, state.reference.bins)
            model.tallies.sheets = {
                name: sheet for name, sheet in sheets.items() if name in state.tallies.sheets
            }
            yield Period(start, end, model)


def _space(store: Store, model: str) -> Space:
    return Space(store.meta, b"periods/of/").within(model.encode())


def _decode(copy: bytes) -> tuple[int, ModelState]:
    return msgspec.msgpack.decode(copy, type=tuple[int, ModelState])


def _meaning(state: ModelState) -> tuple[int, dict[str, Any]]:
    return state.reference.generation, {
        key: it for key, it in state.config.items() if key not in _OPERATIONAL
    }
