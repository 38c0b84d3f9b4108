"""What happened to a model, in order: findings, references, config changes, gaps in monitoring."""

from collections.abc import Iterator
from typing import Any

import msgspec

from monitor.state.store import Space
from monitor.times import END_OF_TIME, iso


class Journal:
    def __init__(self, space: Space) -> None:
        self._space = space

    def note(self, time: int, what: str, **facts: Any) -> None:
        position = sum(1 for _ in self._space.between((time,), (time + 1,)))
        entry = {"time": iso(time), "what": what, **facts}
        self._space.table.put(self._space.key(time, position), msgspec.json.encode(entry))

    def entries(self, start: int = 0, end: int = END_OF_TIME) -> Iterator[dict[str, Any]]:
        return (msgspec.json.decode(entry) for _, entry in self._space.between((start,), (end,)))

    def forget(self, before: int) -> None:
        self._space.delete(self._space.between((0,), (max(before, 0),)))
