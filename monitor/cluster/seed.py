"""Founds a cluster on one worker's state. That is only read, so its daemon may go on running meanwhile.

The cluster gets the state as of one commit, offsets included, and reads the users' topics on from there.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from monitor.cluster.changelog import Changelog
from monitor.cluster.charter import Charter, CharterLog
from monitor.cluster.coverage import Coverage
from monitor.cluster.joiner import JoinerState
from monitor.cluster.replica import JudgeState
from monitor.cluster.reports import by_checksum
from monitor.cluster.router import shards_of
from monitor.cluster.shard import ShardState
from monitor.cluster.topics import Topics
from monitor.config.settings import Settings
from monitor.daemon.gaps import Gaps
from monitor.daemon.routes import DAEMON, pairs_halves
from monitor.engine.engine import Engine
from monitor.engine.keeper import Keeper
from monitor.engine.model import Model
from monitor.engine.state import ModelState, load_state
from monitor.errors import UserError
from monitor.kafka import Checkpoint, Partition
from monitor.kafka.cluster import Writer
from monitor.kafka.libraries import open_writer
from monitor.ledger.cabinets import HashedCabinet
from monitor.ledger.hashing import DIGEST
from monitor.ledger.ledger import LedgerState
from monitor.state.rocks import RocksStore

_TRANSACTION_BYTES = 4 << 20


class _Upload:
    """Writes a changelog from its start. Rows are not kept on the disk."""

    def __init__(self, store: RocksStore, partition: Partition, writer: Writer) -> None:
        self.store, self._writer, self._bytes = store, writer, 0
        self._changelog = Changelog(store, partition)
        self.keeper: Keeper[Model] = Keeper(store)

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        for key, value in entries:
            self.store.meta.put(key, value)
            self.grew(len(value) + 500)

    def grew(self, size: int) -> None:
        self._bytes += size
        if self._bytes >= _TRANSACTION_BYTES:
            self.flush()

    def flush(self) -> int:
        offset = self._writer.write(self._changelog.records({}))[self._changelog.partition]
        self.store.rows.pending.clear()
        self._changelog.written(offset)
        self._bytes = 0
        return offset


def seed(settings: Settings, progress: Callable[[int], None]) -> None:
    """`progress` is told the records that have been sent."""
    assert settings.cluster
    topics, shards = Topics(settings.cluster), settings.cluster.shards
    with ExitStack() as stack:
        store = stack.enter_context(closing(RocksStore(settings.state_dir, read_only=True)))
        engine = _engine(store, settings)
        log = CharterLog(settings, topics)
        log.prepare()
        salts = {name: engine.prefix(name) for name in engine.models}
        stored = {name: load_state(engine.space(name)).codebook for name in engine.state.models}
        tasks = {name: (codebook.task, codebook.classes) for name, codebook in stored.items()}
        founding = Charter(secret=engine.state.secret, salts=salts, shards=shards, tasks=tasks)
        founding = founding.amended(0, settings.models)
        log.reserve(founding)
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="sharing-", dir=settings.state_dir)))

        def upload(partition: Partition) -> _Upload:
            name = topics.writer_of(partition)
            writer = stack.enter_context(closing(open_writer(settings.kafka, name)))
            return _Upload(stack.enter_context(closing(RocksStore(scratch / name))), partition, writer)

        saved = engine.checkpoint or {}
        revision = settings.cluster.revision
        offset = _send_merged(engine, store, upload(topics.merged()), revision)
        uploads = [upload(topics.ledgers(number)) for number in range(shards)]
        for model in engine.models.values():
            _send_ledger(engine, model, store, uploads, progress)
            _send_halves(model, store, uploads, founding)
        for number, each in enumerate(uploads):
            state = ShardState(
                revision, revision, offset, _offsets(saved.get("offsets", {}), founding, number)
            )
            for name, model in engine.models.items():
                state.times[name], state.joiners[name] = (
                    model.now,
                    JoinerState(Coverage(model.tallies.state.numbers)),
                )
            each.keeper.stage(state)
            each.flush()
        log.release()


def _engine(store: RocksStore, settings: Settings) -> Engine:
    stored = Engine.as_stored(store)
    for name, config in settings.models.items():
        if name not in stored.models or stored.models[name].config != config:
            raise UserError(
                f"The state in {store.path} was last run with another config of {name}. Move to a cluster "
                "with the same `models`, and change them before or afterwards."
            )
    return Engine.as_stored(store, settings.models)


def _send_merged(engine: Engine, store: RocksStore, upload: _Upload, revision: int) -> int:
    shards_own = (DAEMON, *(engine.space(name).within(b"queue").prefix for name in engine.state.models))
    upload.put(entry for entry in store.meta.scan_prefix(b"") if not entry[0].startswith(shards_own))
    losses = Gaps(engine.checkpoint or {}).checkpoint()
    Keeper(upload.store).stage(JudgeState(revision, list(engine.models), losses=losses))
    return upload.flush()


def _send_ledger(
    engine: Engine, model: Model, store: RocksStore, uploads: list[_Upload], progress: Callable[[int], None]
) -> None:
    name, sizes = model.name, [0] * len(uploads)
    for keys, stored, counts in HashedCabinet(store.rows, engine.prefix(name), b"").pages():
        records, to = stored.copy(), shards_of(keys, len(uploads))
        records["shelf"] = by_checksum(records["shelf"], records["version"])
        for number, upload in enumerate(uploads):
            theirs = records[np.repeat(to == number, counts)]
            cabinet = HashedCabinet(upload.store.rows, upload.keeper.prefix(name), b"")
            cabinet.put(keys[to == number], theirs, counts[to == number])
            sizes[number] += len(theirs)
            upload.grew(theirs.nbytes)
        progress(len(records))
    queue = engine.space(name).within(b"queue")
    for key, value in queue.scan():
        keys = np.frombuffer(value, dtype=DIGEST)
        to = shards_of(keys, len(uploads))
        for number in np.unique(to).tolist():
            own = uploads[number].keeper.space(name).within(b"queue").prefix + key.removeprefix(queue.prefix)
            uploads[number].put([(own, keys[to == number].tobytes())])
    state = model.state
    for upload, size in zip(uploads, sizes, strict=True):
        latest = max(state.intake.latest.values(), default=0)
        ledger = LedgerState(size, queue_entries=state.ledger.queue_entries, latest=latest)
        theirs_state = ModelState(state.now, state.config, state.codebook, ledger)
        upload.put([(upload.keeper.space(name).key(), msgspec.msgpack.encode(theirs_state))])


def _send_halves(model: Model, store: RocksStore, uploads: list[_Upload], charter: Charter) -> None:
    """Requests that wait for their responses go to the shard that will read those."""
    if model.config.topics and pairs_halves(model.config, "predictions"):
        home = charter.homes[model.config.topics.predictions]
        assert home is not None
        prefixes = DAEMON + b"secret", DAEMON + b"halves/" + model.name.encode() + b"/"
        uploads[home].put(entry for prefix in prefixes for entry in store.meta.scan_prefix(prefix))


def _offsets(checkpoint: Checkpoint, charter: Charter, shard: int) -> Checkpoint:
    """Topics that the config no longer names are given out as if it did, in case they come back."""
    return {
        name: {
            "id": topic["id"],
            "offsets": {
                n: at
                for n, at in topic["offsets"].items()
                if charter.reader_of(Partition(name, int(n))) == shard
            },
        }
        for name, topic in checkpoint.items()
    }
