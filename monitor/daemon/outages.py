"""Notes in each model's journal when nobody was watching it, so that a report does not read as calm then."""

from collections.abc import Mapping
from typing import Any

from monitor.engine.model import Model
from monitor.times import MINUTE, iso

# Anything shorter, such as a restart, delays no finding by much.
SHORTEST = MINUTE
STOPPED = "gapwatch was not running"
UNREACHABLE = "The Kafka brokers did not answer"
NO_REGISTRY = "The Schema Registry did not answer"
NOT_EVALUATED = "The evaluation failed, so no statistics were published"


class Outages:
    def __init__(self, models: Mapping[str, Model], saved: Mapping[str, Any] | None, now: int) -> None:
        """`saved` is the last `checkpoint`."""
        self._models = models
        self._open: dict[str, dict[str, int]] = {name: {} for name in models}
        for name, causes in saved["open"].items() if saved else ():
            if saved and name in models:
                self._open[name] = causes
                self._note(name, STOPPED, saved["at"], now)

    def observe(self, model: str, cause: str, now: int, *, holds: bool) -> None:
        if holds:
            self._open[model].setdefault(cause, now)
        elif (start := self._open[model].pop(cause, None)) is not None:
            self._note(model, cause, start, now)

    def checkpoint(self, now: int) -> dict[str, Any]:
        return {"at": now, "open": self._open}

    def _note(self, model: str, cause: str, start: int, end: int) -> None:
        if end - start >= SHORTEST:
            self._models[model].journal.note(start, "outage", message=cause, until=iso(end))
