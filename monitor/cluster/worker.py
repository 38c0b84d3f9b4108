"""The `Work` of a daemon that is part of a cluster."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from monitor.catalogue import Samples
from monitor.cluster import health as cluster_health
from monitor.cluster.charter import Charter, CharterLog
from monitor.cluster.context import Context
from monitor.cluster.crew import Crew
from monitor.cluster.judge import Judge
from monitor.cluster.reading import Reading, Tail
from monitor.cluster.replica import Replica
from monitor.cluster.topics import Topics
from monitor.config.settings import Settings
from monitor.daemon import health
from monitor.daemon.clock import Clock
from monitor.daemon.gaps import Gaps
from monitor.daemon.intake import BATCH
from monitor.daemon.routes import reads_headers
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.errors import UserError
from monitor.export import policy
from monitor.kafka import DeadLetters, Status, Unreachable
from monitor.kafka.libraries import open_membership
from monitor.kafka.survey import NO_ANSWER_YET
from monitor.reference.handover import refuse_requests
from monitor.state.access import JOINED
from monitor.state.rocks import RocksStore
from monitor.state.store import MemoryStore
from monitor.times import SECOND

log = logging.getLogger(__name__)

# Seconds that a poll waits: with nothing to do, and for a commit.
IDLE_POLL, SHORT_POLL = 0.25, 0.02


class Worker:
    wants_commit = False  # a shard that does begins one by itself

    def __init__(
        self,
        settings: Settings,
        store: RocksStore,
        clock: Clock,
        tick: Callable[[], None],
        *,
        admit_now: bool,
    ) -> None:
        """It leaves the store alone until it is first used. Only `admit_now` makes it wait for Kafka."""
        assert settings.cluster
        self._settings, self._cluster = settings, settings.cluster
        self._store, self._clock, self._tick = store, clock, tick
        # For the pages, until there is a replica. It also tries the reference, as any worker may judge.
        self._blank = Engine(settings.models, MemoryStore(), tick=tick)
        self._topics = Topics(settings.cluster)
        self._log = CharterLog(settings, self._topics)
        self._own = Charter(shards=settings.cluster.shards).amended(0, settings.models)
        self._is_admitted = self._is_superseded = self._is_current = self._has_more = False
        self._problem = NO_ANSWER_YET
        self._crew: Crew | None = None
        self._resources = ExitStack()
        if admit_now:
            self._admit()

    @property
    def engine(self) -> Engine:
        return self._served or self._blank

    @property
    def judged(self) -> Mapping[str, Model]:
        return self._judge.engine.models if self._judge else {}

    def poll(self) -> None:
        if self._crew:
            timeout = 0 if self._has_more else SHORT_POLL if self._crew.is_writing else IDLE_POLL
            self._crew.context.reading.poll(timeout, BATCH * max(len(self._crew.shards), 1))
            for shard in self._crew.shards:
                shard.poll()
        elif not self._is_admitted:
            try:
                self._admit()
            except Unreachable as failure:
                if self._problem == NO_ANSWER_YET:
                    log.warning("%s", failure)
                self._problem = str(failure)
                time.sleep(1)

    def feed(self) -> None:
        if not self._is_admitted:
            return
        crew = self._crew = self._follow_charter(self._crew or self._join())
        if self._replica.changelog.catch_up():
            self._replica.refresh()
        self._is_current |= bool(self._replica.changelog.read_through or self._judge)
        self._has_more = crew.step(frozenset() if self._is_superseded else self._membership.owned())

    def commit(self) -> None:
        if self._crew:
            self._crew.commit()

    def serve_requests(self) -> bool:
        """The judge serves them by itself, between its commits."""
        if not self._judge:
            host = self._replica.state.host
            where = f"on {host}" if host else "not running yet"
            refuse_requests(self._store.path, f"Run this beside the cluster's judge, which is {where}.")
        return False

    def housekeep(self) -> bool:
        if self._crew:
            self._crew.housekeep()
        return False

    def backlogs(self) -> set[str]:
        """A replica that has not caught up since the start may hold findings that have long closed."""
        served = self._served.models if self._is_current and self._served else {}
        return {
            name
            for name in self._settings.models
            if name not in served or name in self._replica.state.backlogs
        }

    def evaluate(self) -> list[Samples]:
        settings, state, now = self._settings, self._replica.state, self._clock.now()
        models = self._served.models if self._served else {}
        samples = self._served.evaluate(state.incomplete) if self._served else []
        delays = {name: max(now - model.now, 0) for name, model in models.items() if model.now}
        samples += health.of_time(settings.models, self.backlogs(), delays, self._clock.step)
        samples += policy.topics(settings.models)
        shards = self._crew.shards if self._crew else []
        intakes = [shard.intake for shard in shards if shard.intake]
        if self._crew:
            samples.append(self._crew.context.effort.samples())
            status, dead_letters = self._crew.context.reading.status, self._crew.context.dead_letters
        else:
            status, dead_letters = Status(self._problem, [], {}), None
        samples += health.of_kafka(settings, status, intakes, dead_letters)
        if self._served:
            own = [self._topics.routed.name, self._topics.reports.name]
            samples += Gaps(state.losses).samples([*settings.topics, *own])
        samples += cluster_health.of_cluster(state, self._cluster.shards, models, now)
        running = {shard.number: shard.is_running for shard in shards}
        samples += cluster_health.of_worker(
            running, is_judge=bool(self._judge), is_superseded=self._is_superseded
        )
        if self._judge:
            self._judge.observe(samples)
        return samples

    def size(self) -> int:
        return self._store.size() + sum(
            shard.store.size() for shard in (self._crew.shards if self._crew else ())
        )

    def close(self) -> None:
        with self._resources:
            if self._crew:
                self._crew.close()

    @cached_property
    def _replica(self) -> Replica:
        return Replica(self._store, self._topics.merged(), self._settings.privacy.served_min_count)

    @property
    def _judge(self) -> Judge | None:
        return self._crew.judge if self._crew else None

    @property
    def _served(self) -> Engine | None:
        return self._replica.engine if self._replica.is_whole and self._replica.engine.models else None

    def _admit(self) -> None:
        self._log.prepare()
        folder = self._settings.state_dir
        if (folder / "FORMAT").exists() and not (self._log.charter and self._log.charter.salts):
            raise UserError(
                f"{folder} holds the state of a single worker, which the cluster {self._cluster.name} lacks. "
                "To keep it, run `gapwatch state share` before any worker of a new cluster starts. "
                "To do without it, move it away."
            )
        self._log.admit(self._own)
        self._is_admitted = True

    def _join(self) -> Crew:
        settings, topics, resources, charter = (
            self._settings,
            self._topics,
            self._resources,
            self._log.charter,
        )
        assert charter
        names = [*settings.topics, *(topic.name for topic in topics.all)]
        reading = Reading(settings.kafka, names, headers=reads_headers(settings))
        resources.callback(reading.close)
        self._charters = Tail(reading, topics.charter(), None)
        self._replica.follow(reading, charter.id)
        dead_letters = None
        if topic := settings.kafka.dead_letter_topic:
            resources.callback((dead_letters := DeadLetters(settings.kafka, topic)).close)
        session = self._cluster.session_timeout / SECOND
        self._membership = open_membership(settings.kafka, topics.group, topics.routed.name, session)
        resources.callback(self._membership.close)
        (settings.store_dir.parent / JOINED).touch()
        log.info("Joining the cluster %s, which has %d shards", self._cluster.name, charter.shards)
        agree, clock = self._log.agree, self._clock
        return Crew(
            Context(settings, charter, agree, topics, reading, self._replica, dead_letters, clock, self._tick)
        )

    def _follow_charter(self, crew: Crew) -> Crew:
        for batch in self._charters.poll().batches:
            self._log.take(batch.values)
        charter = self._log.charter
        if not charter or charter is crew.context.charter:
            return crew
        crew.close()
        if not self._is_superseded and charter.differences(self._own):
            log.warning(
                "Revision %d of the cluster has other models. This worker takes no more shards; "
                "it serves the cluster's metrics until it is reloaded or replaced",
                charter.revision,
            )
            self._is_superseded = True
            self._membership.close()
        return Crew(replace(crew.context, charter=charter))
