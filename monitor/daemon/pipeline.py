"""One config's source and engine, wired together. A reload replaces the whole of it.

The order that counts each event once:

1. Poll and decode. Nothing has changed yet.
2. Feed the engine the records that are due. Its changes wait in memory.
3. Commit those changes and the offsets of the first records not yet fed, in one write.
4. Tell Kafka the same offsets, for lag tools only.

After a crash at any point, the last commit's state and offsets belong together.
"""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from monitor.catalogue import Samples
from monitor.config.settings import Settings
from monitor.daemon import health
from monitor.daemon.clock import Clock
from monitor.daemon.intake import BACKLOG_AGE, Intake
from monitor.daemon.outages import Outages
from monitor.daemon.queue import Released
from monitor.daemon.routes import needs_headers, routes_by_topic
from monitor.daemon.source import Source
from monitor.decode.events import Events
from monitor.engine.engine import Engine
from monitor.errors import UserError
from monitor.export import policy
from monitor.kafka import DeadLetters, Gap, Partition, Reader
from monitor.ledger.intake import UNKNOWN_CLASS
from monitor.pages.periods import Recorder
from monitor.state.store import Store
from monitor.times import iso

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self, settings: Settings, store: Store, clock: Clock, tick: Callable[[], None], source: Source | None
    ) -> None:
        """Without a `source`, it reads the config's Kafka topics."""
        self.settings = settings
        self._clock = clock
        self.engine = Engine(settings.models, store, min_count=settings.privacy.served_min_count, tick=tick)
        self._periods = Recorder(self.engine, store, settings.privacy.served_min_count)
        self._outages = Outages(self.engine.models, store, clock.now())
        for name, model in self.engine.models.items():
            if model.now > clock.now() + BACKLOG_AGE:
                log.error("%s: the state has reached %s, so the clock is or was wrong", name, iso(model.now))
        routes = routes_by_topic(settings, store)
        self._pairing = {it.model: it.decoder for readers in routes.values() for it in readers if it.stateful}
        self._expired: dict[str, int] = {}
        saved: dict[str, Any] = self.engine.checkpoint or {}
        self._gaps: Counter[str] = Counter(saved.get("gaps"))
        self._lost: Counter[str] = Counter(saved.get("lost"))
        self._new_gaps: list[Gap] = []
        self._on_kafka = source is None
        topic = settings.kafka.dead_letter_topic
        headers = bool(topic) or any(map(needs_headers, settings.models.values()))
        source = source or Reader(settings.kafka, routes, saved.get("offsets"), headers=headers)
        self.intake = Intake(source, routes, clock, {name: it.now for name, it in self.engine.models.items()})
        self._dead_letters = DeadLetters(settings.kafka, topic) if topic else None

    def poll(self) -> None:
        """The only method that leaves the engine alone."""
        self._new_gaps += self.intake.poll()

    def feed(self) -> None:
        for gap in self._new_gaps:
            self._count(gap)
        self._new_gaps = []
        for lane, released in self.intake.release():
            with_unknown_classes = set()
            for name in sorted(lane.models):
                model = self.engine.models[name]
                unknown = model.state.intake.unknown_classes
                batches = [part.events for part in released if part.model == name]
                model.feed(batches + self._lone_halves(name, lane.time), lane.time)
                if model.state.intake.unknown_classes > unknown:
                    with_unknown_classes.add(name)
            self._report_rejections(released, with_unknown_classes)

    def commit(self) -> None:
        self._periods.record()
        self._outages.record(self._clock.now())
        offsets = self.intake.checkpoint()
        self.engine.commit({"offsets": offsets, "gaps": dict(self._gaps), "lost": dict(self._lost)})
        self.intake.source.commit(offsets)

    def evaluate(self) -> list[Samples]:
        samples = self.engine.evaluate()
        samples += health.of_time(self.intake, self._clock.step)
        if self._on_kafka:
            samples += policy.topics(self.settings.models)
            samples += health.of_kafka(self.intake, self._gaps, self._lost, self._dead_letters)
        self._outages.observe(samples, self._clock.now())
        return samples

    def close(self) -> None:
        self.intake.source.close()
        if self._dead_letters:
            self._dead_letters.close()

    def _lone_halves(self, name: str, time: int) -> list[Events]:
        """Looking for them reads all that wait, so it is done a few times per waiting period."""
        wait = self.settings.models[name].format.wait
        if name not in self._pairing or time - self._expired.get(name, 0) < wait / 4:
            return []
        self._expired[name] = time
        return [self._pairing[name].expire(time)]

    def _count(self, gap: Gap) -> None:
        key = f"{gap.partition.topic}/{gap.reason}"
        self._gaps[key] += 1
        self._lost[key] += gap.lost or 0
        for name, config in self.settings.models.items():
            if config.topics and gap.partition.topic in config.topics.streams():
                model = self.engine.models[name]
                model.journal.note(model.now, "records_lost", message=str(gap), records=gap.lost)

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
        unknown = events.frame["record"].filter(self.engine.models[part.model].unknown_classes(events))
        return sorted((dict.fromkeys(unknown, UNKNOWN_CLASS) | dict(events.rejections)).items())


def check_runnable(settings: Settings) -> None:
    """What `run` asks of a config beyond its being valid."""
    for name, config in settings.models.items():
        if config.topics is None:
            raise UserError(f"models.{name}.topics: `run` needs it: {{predictions: TOPIC, labels: TOPIC}}")
