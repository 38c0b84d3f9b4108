"""All the models of one daemon, on one store.

A commit has these steps. Nothing is durable before the last, so a crash anywhere repeats whole batches.

1. Changed buckets go from the page cache to the store's pending writes, beside the ledger's records.
2. So does each model's state, and the source's checkpoint.
3. The store writes them all as one atomic, synced batch.
"""

import logging
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from monitor.catalogue import Samples, declare
from monitor.config.model import ModelConfig
from monitor.engine.keeper import Keeper
from monitor.engine.model import Model
from monitor.engine.state import load_state
from monitor.ledger.cabinets import HashedCabinet
from monitor.state.store import Store
from monitor.tally.pages import Pages

log = logging.getLogger(__name__)

EVALUATED = declare("evaluation_success", "1 if the model's last evaluation worked, else 0.", "model")


class Engine(Keeper[Model]):
    """Not thread-safe. `tick` is called now and then during long work, and may raise to abandon it."""

    def __init__(
        self,
        models: Mapping[str, ModelConfig],
        store: Store,
        *,
        min_count: int = 0,
        tick: Callable[[], None] = lambda: None,
        kind: Callable[..., Model] = Model,
    ) -> None:
        super().__init__(store)
        self._min_count, self._tick, self._kind = min_count, tick, kind
        self._pages = Pages()
        for name, config in models.items():
            self._open(name, config).start()

    @classmethod
    def as_stored(cls, store: Store, names: Iterable[str] | None = None, **options: Any) -> "Engine":
        """These models, or all that the store holds, under the config that they last ran with."""
        engine = cls({}, store, **options)
        for name in engine.state.models if names is None else names:
            model = engine._open(name, ModelConfig.model_validate(load_state(engine.space(name)).config))
            model.tallies.configure(model.reference.state.bins, model.now)
        return engine

    def _open(self, name: str, config: ModelConfig) -> Model:
        cabinet = HashedCabinet(self._store.rows, self.prefix(name), self.state.secret)
        self.models[name] = self._kind(name, config, self.space(name), cabinet, self._pages, self._tick)
        return self.models[name]

    def stage(self, checkpoint: Any) -> None:
        self._pages.flush()
        super().stage(checkpoint)

    def evaluate(self, incomplete: Container[str] = ()) -> list[Samples]:
        """A model that fails, or whose tallies are `incomplete`, has no statistics. The others do."""
        samples: list[Samples] = []
        for name, model in self.models.items():
            if name in incomplete:
                samples += model.health()
                continue
            try:
                samples += [*model.evaluate(self._min_count), Samples(EVALUATED, 1, {"model": name})]
            except Exception:
                log.exception("Evaluation of model %s failed", name)
                samples += [*model.health(), Samples(EVALUATED, 0, {"model": name})]
        return samples
