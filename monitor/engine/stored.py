"""Models as of the daemon's last commit, to be read whether or not it is running."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.errors import UserError
from monitor.state.rocks import RocksStore


@contextmanager
def stored_model(state_dir: Path, name: str) -> Iterator[Model]:
    with closing(RocksStore(state_dir, read_only=True)) as store:
        models = Engine.as_stored(store).models
        if name not in models:
            raise UserError(f"The state in {state_dir} has no model `{name}` yet. `gapwatch run` adds it.")
        yield models[name]
