"""What a worker lends to the shards and the judge that run on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from monitor.cluster.changelog import Changelog
from monitor.cluster.charter import Charter
from monitor.cluster.effort import Effort
from monitor.cluster.reading import Reading
from monitor.cluster.replica import Replica
from monitor.cluster.tenure import Tenure
from monitor.cluster.topics import Topics
from monitor.config.settings import Settings
from monitor.daemon.clock import Clock
from monitor.kafka import DeadLetters
from monitor.kafka.libraries import open_writer


@dataclass(frozen=True)
class Context:
    settings: Settings
    charter: Charter  # which has the same models
    agree: Callable[[str, Callable[[], str]], str]
    topics: Topics
    reading: Reading
    replica: Replica
    dead_letters: DeadLetters | None
    clock: Clock
    tick: Callable[[], None]
    effort: Effort = field(default_factory=Effort)

    def claim(self, changelog: Changelog) -> Tenure:
        name = self.topics.writer_of(changelog.partition)
        return Tenure(changelog, lambda: open_writer(self.settings.kafka, name))
