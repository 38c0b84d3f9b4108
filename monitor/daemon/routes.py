"""Which models read which topics, and with what decoder."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.config.settings import Settings
from monitor.decode.decoder import Decoder
from monitor.decode.events import Events
from monitor.decode.formats import FORMATS
from monitor.decode.formats.inference import InferenceLog
from monitor.kafka import Batch
from monitor.registry import connect
from monitor.state.store import Space, Store

DAEMON = b"daemon/"  # the start of the keys that decoding keeps in the store


class Route(NamedTuple):
    """One model's way of reading a topic."""

    model: str
    decoder: Decoder
    # Decoding changes the state, as a request waits there for its response. So a record is decoded once,
    # when it is fed, and its time until then is the record's own.
    stateful: bool = False

    def decode(self, batch: Batch, now: int) -> Events:
        return self.decoder.decode(batch.values, batch.keys, batch.times.tolist(), batch.headers, now=now)


def routes_by_topic(settings: Settings, store: Store) -> dict[str, list[Route]]:
    routes: dict[str, list[Route]] = {}
    space = Space(store.meta, DAEMON)
    for name, config in settings.models.items():
        schemas = connect(config.format)
        waiting = _Waiting(space.within(b"halves").within(name.encode()))
        for topic, stream in config.topics.streams().items() if config.topics else ():
            decoder = Decoder(name, config, stream, waiting=waiting, secret=_secret(space), schemas=schemas)
            routes.setdefault(topic, []).append(Route(name, decoder, pairs_halves(config, stream)))
    return routes


def needs_headers(config: ModelConfig) -> bool:
    return config.format.type != "json" or bool(config.format.registry or config.format.model_header)


def reads_headers(settings: Settings) -> bool:
    return bool(settings.kafka.dead_letter_topic) or any(map(needs_headers, settings.models.values()))


def pairs_halves(config: ModelConfig, stream: Stream) -> bool:
    """Whether an event is logged as a request and a response, which may be in any two partitions."""
    return issubclass(FORMATS[config.format.of(stream)], InferenceLog)


def _secret(space: Space) -> bytes:
    key = space.prefix + b"secret"
    if (secret := space.table.get(key)) is None:
        space.table.put(key, secret := secrets.token_bytes(32))
    return secret


class _Waiting:
    """Halves wait in the store, so they commit with the offsets of the records that held them."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def get(self, key: bytes) -> bytes | None:
        return self._space.table.get(self._space.prefix + key)

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._space.table.put(self._space.prefix + key, value)

    def __delitem__(self, key: bytes) -> None:
        self._space.table.put(self._space.prefix + key, None)

    def __iter__(self) -> Iterator[bytes]:
        return (key.removeprefix(self._space.prefix) for key, _ in self._space.scan())
