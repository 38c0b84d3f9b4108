"""Models as of the daemon's last commit, to be read whether or not it is running."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.cluster.changelog import Position
from monitor.cluster.replica import JudgeState
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.errors import Failure, UserError
from monitor.state.rocks import RocksStore


@contextmanager
def stored_model(state_dir: Path, name: str) -> Iterator[Model]:
    with closing(RocksStore(state_dir, read_only=True)) as store:
        models = Engine.as_stored(store).models
        if name not in models:
            raise UserError(f"The state in {state_dir} has no model `{name}` yet. `gapwatch run` adds it.")
        require_tallied(store, name)
        yield models[name]


def require_tallied(store: RocksStore, name: str) -> None:
    """A worker's copy may be half-way to the cluster's state, and the cluster half-way to its tallies."""
    position = Position.stored(store)
    if position.cluster and not position.is_whole:
        raise Failure("This worker has not finished copying the cluster's state. Try again once it has.")
    if position.cluster and name in JudgeState.stored(store).incomplete:
        raise Failure(f"The shards are still tallying {name} anew. Try again once they have finished.")
