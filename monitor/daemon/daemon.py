"""The poll loop, the scheduled jobs and the probes.

Three kinds of thread: the loop polls and feeds; the scheduler's evaluate and keep house; requests read
finished pages. The first two take turns on the engine, under one lock.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler

from monitor.cluster.worker import Worker
from monitor.config.settings import Settings
from monitor.daemon import health
from monitor.daemon.clock import Clock, clock_offset, wall_time
from monitor.daemon.http import Access, Server
from monitor.daemon.logs import set_up_logs
from monitor.daemon.pages import build_pages
from monitor.daemon.pipeline import Pipeline, check_runnable
from monitor.daemon.source import Source
from monitor.daemon.work import Work
from monitor.errors import Failure, UserError
from monitor.findings.kinds import KINDS
from monitor.kafka import Unreachable, read_recent
from monitor.kafka.libraries import open_client
from monitor.state.access import check_not_left, require_whole
from monitor.state.rocks import RocksStore
from monitor.times import SECOND

log = logging.getLogger(__name__)

COMMIT_SECONDS = 1.0
HOUSEKEEPING_SECONDS = 1.0
STUCK_SECONDS = 120.0


class Daemon:
    """Use it in a `with` block: entering takes the port, and `run` does the rest."""

    def __init__(self, load: Callable[[], Settings], clock: Clock, source: Source | None = None) -> None:
        """`load` is called again at each reload. Without a `source`, the config's topics are read."""
        self.settings = load()
        check_runnable(self.settings)
        if not self.settings.cluster:
            check_not_left(self.settings.state_dir)
        # Called with a model's name and the journal's entry, when a finding opens or closes.
        self.announce: Callable[[str, dict[str, Any]], None] = _log_finding
        # Signal handlers set these, so they are plain flags and take no lock.
        self.stopping = self.reloading = False
        self._load, self._clock, self._source = load, clock, source
        self._lock = threading.Lock()
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._started = wall_time()
        self._heartbeat = time.monotonic()
        self._reloaded, self._has_pages = True, False
        self._failure: BaseException | None = None
        self._announced: dict[str, int] = {}
        self._resources = ExitStack()

    def __enter__(self) -> "Daemon":
        with ExitStack() as resources:
            self._store = RocksStore(self.settings.store_dir)
            resources.callback(self._store.close)
            if not self.settings.cluster:
                require_whole(self._store)
            self.server = Server(self.settings.http, {"/healthz": self._unhealthy, "/readyz": self._unready})
            resources.callback(self.server.close)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def run(self) -> None:
        """Until `stopping` is set."""
        self._work = self._open(self.settings)
        self._resources.callback(lambda: self._work.close())  # noqa: PLW0108 (a reload replaces it)
        self._evaluate()
        self._schedule()
        self._scheduler.start()
        self._resources.callback(self._scheduler.shutdown)
        self._loop()

    def _loop(self) -> None:
        committed, offset, backlogs = time.monotonic(), clock_offset(), self._work.backlogs()
        while not self.stopping:
            self._work.poll()
            with self._turn():
                self._work.feed()
                if self._work.wants_commit or time.monotonic() - committed >= COMMIT_SECONDS:
                    self._work.commit()
                    committed = time.monotonic()
                    if self._work.serve_requests():
                        self._schedule()
                if self.reloading:
                    self._reload()
            self._tick()
            # The scheduler goes by the system clock: after a step back, it would sleep that long.
            stepped = abs(clock_offset() - offset) > SECOND
            caught_up = backlogs - self._work.backlogs()
            if stepped or caught_up:
                self._schedule()
            offset, backlogs = clock_offset(), self._work.backlogs()
        with self._turn():
            self._work.commit()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Have the engine alone. Work that fails may be half done, so nothing may touch it afterwards."""
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                yield
            except BaseException as failure:
                self._failure = failure
                raise

    def _open(self, settings: Settings, *, reloading: bool = False) -> Work:
        work: Work
        if settings.cluster:
            work = Worker(settings, self._store, self._clock, self._tick, admit_now=reloading)
        else:
            work = Pipeline(settings, self._store, self._clock, self._tick, self._source)
        self._announced = {name: model.now for name, model in work.judged.items()} | self._announced
        return work

    def _schedule(self) -> None:
        """Run the jobs now, and then at their intervals."""
        jobs = {self._evaluate: self.settings.evaluate_every / SECOND, self._keep_house: HOUSEKEEPING_SECONDS}
        for job, seconds in jobs.items():
            self._scheduler.add_job(
                job,
                "interval",
                seconds=seconds,
                id=job.__name__,
                replace_existing=True,
                next_run_time=datetime.now(UTC),
            )

    def _evaluate(self) -> None:
        """If this fails, the scheduler logs it, and the time of the last evaluation grows stale."""
        with self._lock:
            if self._failure or self.stopping:
                return
            began = time.monotonic()
            samples = [
                *self._work.evaluate(),
                *health.of_process(
                    self.settings,
                    started=self._started,
                    state_size=self._work.size(),
                    reloaded=self._reloaded,
                ),
                *health.of_evaluation(wall_time() - self._clock.step, time.monotonic() - began),
            ]
            self.server.pages = build_pages(
                samples, self._work.engine, self.settings.privacy.served_min_count
            )
            self._has_pages = True
            self._announce_findings()

    def _announce_findings(self) -> None:
        models = self._work.judged
        for name, model in models.items():
            for entry in model.journal.entries(self._announced.get(name, model.now) + 1, model.now + 1):
                if entry.get("state") in ("opened", "closed"):
                    self.announce(name, entry)
        self._announced = {name: model.now for name, model in models.items()}

    def _keep_house(self) -> None:
        # Half of the time at most, so that reading goes on.
        with suppress(Exception), self._turn():  # the loop raises it, at its next turn
            deadline = time.monotonic() + HOUSEKEEPING_SECONDS / 2
            while self._work.housekeep() and time.monotonic() < deadline:
                pass

    def _reload(self) -> None:
        self.reloading = False
        self._work.commit()
        try:
            settings = self._load()
            check_runnable(settings)
            _check_reloadable(self.settings, settings)
            _check_broker(self.settings, settings)
            access = Access(settings.http)
            work = self._open(settings, reloading=True)
        except Exception as error:  # whatever it is, the old work is whole
            unexpected = not isinstance(error, UserError | Failure | OSError)
            log.error(
                "The new config is refused, and the old one keeps running: %s", error, exc_info=unexpected
            )
            if not self.settings.cluster:  # a worker that is refused has written nothing
                self._store.discard()
            self._reloaded = False
        else:
            self._work.close()
            self.settings, self._work, self.server.access = settings, work, access
            self._reloaded = True
            set_up_logs(settings.log)
            log.info("Reloaded the config; watching %s", ", ".join(settings.models))
        self._schedule()

    def _tick(self) -> None:
        self._heartbeat = time.monotonic()

    def _unhealthy(self) -> str | None:
        idle = time.monotonic() - self._heartbeat
        return f"the poll loop has not moved for {idle:.0f} s" if idle > STUCK_SECONDS else None

    def _unready(self) -> str | None:
        """Ready while Kafka is away or a backlog is read: Prometheus must be able to scrape that."""
        return None if self._has_pages else "the state is being restored"


def _check_reloadable(old: Settings, new: Settings) -> None:
    changes = {
        "state_dir": old.state_dir != new.state_dir,
        "cluster.name": (old.cluster and old.cluster.name) != (new.cluster and new.cluster.name),
        "http.host": old.http.host != new.http.host,
        "http.port": old.http.port != new.http.port,
    }
    if changed := [name for name, differs in changes.items() if differs]:
        raise UserError(f"a change of {' and '.join(changed)} needs a restart")


def _check_broker(old: Settings, new: Settings) -> None:
    """Try a new address, login or topic before the one that works is given up."""
    untried = new.topics if new.kafka != old.kafka else new.topics - old.topics
    try:
        with closing(open_client(new.kafka)) as client:  # always: a secret's file may have changed
            existing = client.describe(new.topics)
    except Unreachable:
        if untried:
            raise
    else:
        for topic in untried.intersection(existing):
            read_recent(new.kafka, topic, 1)  # being allowed to describe it is not being allowed to read it


def _log_finding(model: str, entry: dict[str, Any]) -> None:
    # Notices of thin evidence are many, and would use up the findings' share of the log.
    level = logging.INFO if KINDS[entry["kind"]].notifies else logging.DEBUG
    why = f" ({entry['reason']})" if entry["state"] == "closed" else ""
    when = entry["time"] + why
    log.log(level, "%s: %s %s at %s: %s", model, entry["kind"], entry["state"], when, entry["message"])
