"""One config's source and engine, wired together. A reload replaces the whole of it.

The order that counts each event once:

1. Poll and decode. Nothing has changed yet.
2. Feed the engine the records that are due. Its changes wait in memory.
3. Commit those changes and the offsets of the first records not yet fed, in one write.
4. Tell Kafka the same offsets, for lag tools only.

After a crash at any point, the last commit's state and offsets belong together.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from monitor.catalogue import Samples
from monitor.config.settings import Settings
from monitor.daemon import health
from monitor.daemon.clock import Clock
from monitor.daemon.gaps import Gaps
from monitor.daemon.inflow import Inflow
from monitor.daemon.intake import BACKLOG_AGE
from monitor.daemon.outages import Outages
from monitor.daemon.routes import reads_headers, routes_by_topic
from monitor.daemon.source import Source
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.errors import UserError
from monitor.export import policy
from monitor.kafka import DeadLetters, Reader
from monitor.pages.periods import Recorder
from monitor.reference.handover import serve_requests
from monitor.state.rocks import RocksStore
from monitor.times import iso

log = logging.getLogger(__name__)


class Pipeline:
    """The `Work` of a daemon that is not part of a cluster."""

    def __init__(
        self,
        settings: Settings,
        store: RocksStore,
        clock: Clock,
        tick: Callable[[], None],
        source: Source | None,
    ) -> None:
        """Without a `source`, it reads the config's Kafka topics."""
        self._settings, self._store, self._clock = settings, store, clock
        self.engine = Engine(settings.models, store, min_count=settings.privacy.served_min_count, tick=tick)
        self._periods = Recorder(self.engine, store, settings.privacy.served_min_count)
        self._outages = Outages(self.engine.models, store, clock.now())
        for name, model in self.engine.models.items():
            if model.now > clock.now() + BACKLOG_AGE:
                log.error("%s: the state has reached %s, so the clock is or was wrong", name, iso(model.now))
        routes = routes_by_topic(settings, store)
        saved: dict[str, Any] = self.engine.checkpoint or {}
        self._gaps = Gaps(saved)
        self._on_kafka = source is None
        topic = settings.kafka.dead_letter_topic
        source = source or Reader(
            settings.kafka, routes, saved.get("offsets"), headers=reads_headers(settings)
        )
        self._dead_letters = DeadLetters(settings.kafka, topic) if topic else None
        self._inflow = Inflow(settings, source, routes, self.engine.models, clock, self._dead_letters)
        self.intake = self._inflow.intake

    @property
    def judged(self) -> Mapping[str, Model]:
        return self.engine.models

    @property
    def wants_commit(self) -> bool:
        return self._store.wants_commit

    def poll(self) -> None:
        self._inflow.poll()

    def feed(self) -> None:
        for gap in self._inflow.take_gaps():
            self._gaps.count(gap, self.engine.models.values())
        self._inflow.feed()

    def commit(self) -> None:
        self._periods.record()
        self._outages.record(self._clock.now())
        offsets = self.intake.checkpoint()
        self.engine.commit({"offsets": offsets} | self._gaps.checkpoint())
        self.intake.source.commit(offsets)

    def serve_requests(self) -> bool:
        return serve_requests(self._settings.state_dir, self.engine.models, self.commit)

    def housekeep(self) -> bool:
        return self.engine.housekeep(self._settings.max_state_size)

    def backlogs(self) -> set[str]:
        return {name for lane in self.intake.lanes if lane.catching_up for name in lane.models}

    def evaluate(self) -> list[Samples]:
        intake, settings = self.intake, self._settings
        delays = {name: intake.delay(lane) for lane in intake.lanes if lane.time for name in lane.models}
        samples = self.engine.evaluate()
        samples += health.of_time(settings.models, self.backlogs(), delays, self._clock.step)
        if self._on_kafka:
            samples += policy.topics(settings.models)
            samples += health.of_kafka(settings, intake.status, [intake], self._dead_letters)
            samples += self._gaps.samples(settings.topics)
        self._outages.observe(samples, self._clock.now())
        return samples

    def size(self) -> int:
        return self._store.size()

    def close(self) -> None:
        self.intake.source.close()
        if self._dead_letters:
            self._dead_letters.close()


def check_runnable(settings: Settings) -> None:
    """What `run` asks of a config beyond its being valid."""
    for name, config in settings.models.items():
        if config.topics is None:
            raise UserError(f"models.{name}.topics: `run` needs it: {{predictions: TOPIC, labels: TOPIC}}")
