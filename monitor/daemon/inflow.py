"""From a source's records to each model's events: merged in event time, with rejections reported."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Protocol

from monitor.arrays import Mask
from monitor.config.settings import Settings
from monitor.daemon.clock import Clock
from monitor.daemon.intake import Intake, Lane
from monitor.daemon.queue import Released
from monitor.daemon.routes import Route
from monitor.daemon.source import Source
from monitor.decode.events import Events
from monitor.kafka import DeadLetters, Gap, Partition
from monitor.ledger.intake import UNKNOWN_CLASS

log = logging.getLogger(__name__)


class Taker(Protocol):
    """Takes one model's events. The methods are described on `monitor.engine.model.Model`."""

    @property
    def now(self) -> int: ...

    def feed(self, batches: list[Events], until: int) -> bool: ...

    def unknown_classes(self, events: Events) -> Mask: ...


class Inflow:
    def __init__(
        self,
        settings: Settings,
        source: Source,
        routes: Mapping[str, list[Route]],
        takers: Mapping[str, Taker],
        clock: Clock,
        dead_letters: DeadLetters | None,
    ) -> None:
        self.intake = Intake(source, routes, clock, {name: taker.now for name, taker in takers.items()})
        self._settings, self._takers, self._dead_letters = settings, takers, dead_letters
        self._pairing = {it.model: it.decoder for readers in routes.values() for it in readers if it.stateful}
        self._expired: dict[str, int] = {}
        self._gaps: list[Gap] = []

    def poll(self) -> None:
        """It changes no state."""
        self._gaps += self.intake.poll()

    def take_gaps(self) -> list[Gap]:
        gaps, self._gaps = self._gaps, []
        return gaps

    def feed(self, waits: Callable[[Lane], bool] = lambda lane: False) -> None:
        """Hand over the events that are due, except in a lane that `waits`."""
        for lane, released in self.intake.release(waits):
            with_unknown_classes = set()
            for name in sorted(lane.models):
                batches = [part.events for part in released if part.model == name]
                if self._takers[name].feed(batches + self._lone_halves(name, lane.time), lane.time):
                    with_unknown_classes.add(name)
            self._report_rejections(released, with_unknown_classes)

    def _lone_halves(self, name: str, time: int) -> list[Events]:
        """Looking for them reads all that wait, so it is done a few times per waiting period."""
        wait = self._settings.models[name].format.wait
        if name not in self._pairing or time - self._expired.get(name, 0) < wait / 4:
            return []
        self._expired[name] = time
        return [self._pairing[name].expire(time)]

    def _report_rejections(self, released: list[Released], with_unknown_classes: set[str]) -> None:
        # Models that share a topic may each reject the same record.
        copied: set[tuple[Partition, int, str]] = set()
        for part in released:
            if not (rejections := self._rejections(part, part.model in with_unknown_classes)):
                continue
            counts = ", ".join(
                f"{count} {why}" for why, count in Counter(why for _, why in rejections).items()
            )
            partition, offsets = part.batch.partition, part.batch.offsets.tolist()
            first = offsets[rejections[0][0]]
            log.warning(
                "%s: set events aside in %s, first at offset %d: %s", part.model, partition, first, counts
            )
            if self._dead_letters:
                new = [(row, why) for row, why in rejections if (partition, offsets[row], why) not in copied]
                copied.update((partition, offsets[row], why) for row, why in new)
                self._dead_letters.send(part.batch, [row for row, _ in new], [why for _, why in new])

    def _rejections(self, part: Released, any_unknown_class: bool) -> list[tuple[int, str]]:
        """Once per record. Which classes are known is decided only as the events are fed."""
        events = part.events
        if not (any_unknown_class and events.frame.height):
            return events.rejections
        unknown = events.frame["record"].filter(self._takers[part.model].unknown_classes(events))
        return sorted((dict.fromkeys(unknown, UNKNOWN_CLASS) | dict(events.rejections)).items())
