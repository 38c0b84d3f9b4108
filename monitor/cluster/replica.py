"""Every worker's copy of the judge's state."""

from typing import Any

import msgspec

from monitor.cluster.changelog import Changelog
from monitor.cluster.inbox import Bookmark
from monitor.cluster.reading import Reading
from monitor.engine.engine import Engine
from monitor.engine.keeper import Keeper
from monitor.kafka import Partition
from monitor.state.rocks import RocksStore
from monitor.state.store import Store


class JudgeState(msgspec.Struct):
    """The checkpoint of the judge's engine."""

    revision: int = 0  # of the config that the models run under
    models: list[str] = []
    inbox: Bookmark = msgspec.field(default_factory=Bookmark)
    # By model and era, the last number of the sheets that the judge has filled from rows that it kept.
    filled: dict[str, dict[int, int]] = {}
    losses: dict[str, Any] = {}
    host: str = ""
    # By shard, when its last report was read.
    heard: dict[int, int] = {}
    # By shard, the models whose events it cannot read.
    stalled: dict[int, set[str]] = {}
    backlogs: set[str] = set()
    # The models whose new sheets still lack rows from some shard's ledger.
    incomplete: set[str] = set()

    @classmethod
    def stored(cls, store: Store) -> "JudgeState":
        return msgspec.json.decode(Keeper(store).state.checkpoint, type=cls | None) or cls()


class Replica:
    def __init__(self, store: RocksStore, partition: Partition, min_count: int) -> None:
        self.changelog = Changelog(store, partition)
        self._min_count = min_count
        # On the judge's worker too, only what is committed is served: the rest may yet be taken back.
        self._store = store.as_committed()
        self._forget()
        self.refresh()

    @property
    def is_whole(self) -> bool:
        """If not, `engine` is as of an earlier commit, and its tallies must not be read."""
        return self.changelog.position.is_whole

    def follow(self, reading: Reading, cluster: str) -> None:
        self.changelog.follow(reading, cluster)
        if not self.changelog.position.offset:  # it was another cluster's, or too old
            self._forget()

    def _forget(self) -> None:
        self.state, self.offset = JudgeState(), 0
        self.engine = Engine.as_stored(self._store, ())

    def refresh(self) -> None:
        """Call it after each commit."""
        if self.is_whole:
            store = self._store
            self.state, self.offset = JudgeState.stored(store), self.changelog.position.offset
            self.engine = Engine.as_stored(store, self.state.models, min_count=self._min_count)
