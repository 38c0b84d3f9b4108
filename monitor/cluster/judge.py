"""The third step: adds up the shards' reports in one engine, and so judges the findings on all the data."""

import logging
import socket
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from monitor.catalogue import Samples
from monitor.cluster.context import Context
from monitor.cluster.coverage import Reporting
from monitor.cluster.inbox import Inbox
from monitor.cluster.merged import Merged
from monitor.cluster.replica import JudgeState
from monitor.daemon.gaps import Gaps
from monitor.daemon.intake import BACKLOG_AGE
from monitor.daemon.outages import Outages
from monitor.engine.engine import Engine
from monitor.kafka import Partition
from monitor.pages.periods import Recorder
from monitor.reference.handover import serve_requests
from monitor.times import END_OF_TIME, SECOND

log = logging.getLogger(__name__)

# Each commit sends every bucket that changed, so there are just enough to keep the replicas fresh.
SHORTEST_PAUSE, LONGEST_PAUSE, COMMITS_PER_EVALUATION = 0.5, 5.0, 3
_NO_LIMIT = 1 << 62


class Judge:
    """After Unreachable or Interrupted, close it."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.replica.changelog.store
        self.tenure = context.claim(context.replica.changelog)
        self.is_running = self.is_untidy = False
        self.used: dict[Partition, int] = {}
        pause = context.settings.evaluate_every / SECOND / COMMITS_PER_EVALUATION
        self._pause, self._commit_at = min(max(pause, SHORTEST_PAUSE), LONGEST_PAUSE), 0.0
        self._samples: Sequence[Samples] = ()

    def step(self) -> bool:
        """Do what has become possible. Nothing is ever left over."""
        with self._context.effort.on("judge"):
            if self._is_free():
                self._work()
        return False

    def _work(self) -> None:
        if not self.is_running:
            self._start()
        serve_requests(self._store.path, self.engine.models, self._commit_and_wait)
        numbers = [model.tallies.state.numbers for model in self._models.values()]
        self.is_untidy = self.is_untidy and self.engine.housekeep(_NO_LIMIT)
        self._merge()
        if self._inbox.revision > self.state.revision < self._context.charter.revision:
            self._adopt()
        # The joiners wait for new bins, or send rows that they could be summing.
        is_news = numbers != [model.tallies.state.numbers for model in self._models.values()]
        if is_news or time.monotonic() >= self._commit_at:
            self._commit()

    def observe(self, samples: Sequence[Samples]) -> None:
        """They are noted at the next commit: the store must not change during one."""
        self._samples = samples

    def close(self) -> None:
        self.tenure.close()
        if self.is_running:
            self._inbox.close()
        if self.tenure.is_restored:
            self._context.replica.follow(self._context.reading, self._context.charter.id)

    @property
    def _models(self) -> dict[str, Merged]:
        return cast(dict[str, Merged], self.engine.models)

    def _is_free(self, patience: float | None = 0) -> bool:
        was_writing = self.tenure.is_writing
        if (is_free := self.tenure.is_free(patience)) and was_writing:
            self._context.replica.refresh()
            self.used = {self._inbox.partition: self.state.inbox.oldest or 0}
        return is_free

    def _start(self) -> None:
        context = self._context
        self.state = state = JudgeState.stored(self._store)
        state.host = socket.gethostname()
        self._gaps = Gaps(state.losses)
        self._open()
        reports = context.topics.reports()
        self._inbox = Inbox(context.reading, reports, context.charter.shards, Reporting, state.inbox)
        self.is_running = True

    def _open(self) -> None:
        context, state = self._context, self.state
        min_count = context.settings.privacy.served_min_count
        options: dict[str, Any] = {"min_count": min_count, "tick": context.tick}
        options["kind"] = partial(Merged, state)
        if state.revision == context.charter.revision:
            self.engine = Engine(context.settings.models, self._store, **options)
        else:  # reports under the old config are still to come
            self.engine = Engine.as_stored(self._store, state.models, **options)
        self._periods = Recorder(self.engine, self._store, min_count)
        self._outages = Outages(self.engine.models, self._store, context.clock.now())

    def _merge(self) -> None:
        new, gaps = self._inbox.read()
        now, is_last = self._context.clock.now(), self._inbox.revision > self.state.revision
        self.state.heard |= {message.shard: now for message in new}
        self.state.stalled |= {message.shard: message.stalled for message in new}
        for gap in (*gaps, *(gap for message in new for gap in message.gaps)):
            self._gaps.count(gap, self.engine.models.values())
        for name, model in self._models.items() if new or is_last else ():
            latest, before = self._inbox.latest(name), model.now
            until = max(before, min((share.until for share in latest), default=0))
            model.take(self._inbox.take(name, END_OF_TIME if is_last else until), latest, until)
            if not until or now - until <= BACKLOG_AGE:
                self.state.backlogs.discard(name)
            elif until > before:  # standing still is no news either way
                self.state.backlogs.add(name)
        self._note_incomplete()

    def _note_incomplete(self) -> None:
        for name, model in self._models.items():
            if self._inbox.latest(name):
                (self.state.incomplete.discard if model.is_tallied() else self.state.incomplete.add)(name)

    def _adopt(self) -> None:
        state, models = self.state, self._context.settings.models
        self._periods.record()
        self.engine.stage(state)
        state.revision, state.models = self._context.charter.revision, list(models)
        state.incomplete = set(models)
        self._inbox.begin_revision()
        self._open()
        self._commit_at = 0
        log.info("The cluster runs revision %d of its config", state.revision)

    def _commit_and_wait(self) -> None:
        self._note_incomplete()
        self._commit()
        self._is_free(patience=None)

    def _commit(self) -> None:
        now, state = self._context.clock.now(), self.state
        if self._samples:
            self._outages.observe(self._samples, now)
        self._periods.record()
        self._outages.record(now)
        state.inbox, state.losses, self._samples = self._inbox.bookmark(), self._gaps.checkpoint(), ()
        self.engine.stage(state)
        self.tenure.commit([], {})
        self._commit_at = time.monotonic() + self._pause
