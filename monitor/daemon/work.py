"""What the daemon runs: a `Pipeline` of its own, or its share of a cluster as a `Worker`."""

from collections.abc import Mapping
from typing import Protocol

from monitor.catalogue import Samples
from monitor.engine.engine import Engine
from monitor.engine.model import Model


class Work(Protocol):
    """One config's. All but `poll` and `backlogs` are called under the daemon's lock."""

    @property
    def engine(self) -> Engine:
        """The models that `evaluate` last described."""

    @property
    def judged(self) -> Mapping[str, Model]:
        """The models whose findings are judged in this process."""

    @property
    def wants_commit(self) -> bool:
        """Sooner than at the usual interval."""

    def poll(self) -> None:
        """Wait for records. It leaves the state alone."""

    def feed(self) -> None: ...

    def commit(self) -> None: ...

    def serve_requests(self) -> bool:
        """True if a reference was replaced."""

    def housekeep(self) -> bool:
        """Do a bounded part of the expiry. True while more is left."""

    def backlogs(self) -> set[str]:
        """The models whose numbers describe the past."""

    def evaluate(self) -> list[Samples]: ...

    def size(self) -> int:
        """Bytes on disk."""

    def close(self) -> None: ...
