"""Notes in each model's journal when nobody was watching it, so that a report does not read as calm then."""

from collections.abc import Iterable, Mapping

from monitor.catalogue import Samples
from monitor.engine.model import Model
from monitor.pages.figures import Figures
from monitor.pages.periods import Watch, keep_watch, stored_watch
from monitor.pages.trouble import Check, is_bad
from monitor.state.store import Store
from monitor.times import MINUTE, iso

# Anything shorter, such as a restart, delays no finding by much.
SHORTEST = MINUTE
STOPPED = "gapwatch was not watching this model"
CAUSES: list[Check] = [
    ("kafka_reachable", 0, "The Kafka brokers did not answer"),
    ("kafka_awaiting_registry", 1, "The Schema Registry did not answer"),
    ("evaluation_success", 0, "The evaluation failed, so no statistics were published"),
    ("cluster_stale_shards", None, "A shard of the cluster was missing"),
    ("cluster_stalled_shards", None, "A shard of the cluster could not read the events"),
]


class Outages:
    """Call `observe` after each evaluation, and `record` before each commit."""

    def __init__(self, models: Mapping[str, Model], store: Store, now: int) -> None:
        self._models, self._store = models, store
        self._watches = {name: stored_watch(store, name) or Watch(now) for name in models}
        for name, watch in self._watches.items():
            self._note(name, STOPPED, watch.at, now)
        self.record(now)

    def observe(self, samples: Iterable[Samples], now: int) -> None:
        figures = Figures(samples)
        for name, watch in self._watches.items():
            for metric, bad, cause in CAUSES:
                if is_bad(figures.total(metric, model=name), bad):
                    watch.outages.setdefault(cause, now)
                elif cause in watch.outages:
                    self._note(name, cause, watch.outages.pop(cause), now)

    def record(self, now: int) -> None:
        for name, watch in self._watches.items():
            watch.at = now
            keep_watch(self._store, name, watch)

    def _note(self, model: str, cause: str, start: int, end: int) -> None:
        if end - start >= SHORTEST:
            self._models[model].journal.note(start, "outage", message=cause, until=iso(end))
