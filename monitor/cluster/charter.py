"""What all the workers of a cluster must agree on. Each appends what it proposes, and the first one wins."""

import secrets
from collections.abc import Callable
from contextlib import closing
from typing import Any
from zlib import crc32

import msgspec

from monitor.cluster.topics import Topics
from monitor.config.model import ModelConfig
from monitor.config.settings import Settings
from monitor.daemon.routes import pairs_halves
from monitor.engine.reference import digest
from monitor.errors import Failure, UserError
from monitor.kafka import Partition, Producer, Unreachable, read_between
from monitor.kafka.cluster import denied
from monitor.kafka.libraries import open_admin, open_client
from monitor.ledger.cabinets import hash_key
from monitor.ledger.codebook import task_after

# Of everything in the cluster's topics. Workers of different formats cannot work together.
FORMAT = 1


class Charter(msgspec.Struct, tag=True, kw_only=True):
    format: int = FORMAT
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    secret: bytes = msgspec.field(default_factory=lambda: secrets.token_bytes(32))
    # For a cluster that goes on from one worker's state: the salt that each model's ids had there.
    salts: dict[str, bytes] = {}
    shards: int
    revision: int = 0
    models: dict[str, dict[str, Any]] = {}
    # The shard that reads all of a topic, or None if its partitions are spread. Offsets are a shard's own,
    # so this never changes.
    homes: dict[str, int | None] = {}
    # The task and classes of every model that there has been: its state returns with its name.
    tasks: dict[str, tuple[str, list[str]]] = {}

    def hash_key(self, model: str) -> bytes:
        if model in self.salts:
            return hash_key(self.secret, self.salts[model])
        return hash_key(hash_key(self.secret, b"by name"), crc32(model.encode()).to_bytes(4))

    def reader_of(self, partition: Partition) -> int:
        """The shard that reads one of the users' partitions."""
        home = self.homes.get(partition.topic)
        return (crc32(partition.topic.encode()) + partition.number) % self.shards if home is None else home

    def amended(self, revision: int, models: dict[str, ModelConfig]) -> "Charter":
        homes = dict(self.homes)
        streams = {name: it.topics.streams() for name, it in models.items() if it.topics}
        for name, topics in streams.items():
            paired = [topic for topic, stream in topics.items() if pairs_halves(models[name], stream)]
            home = next((homes[it] for it in paired if it in homes), crc32(name.encode()) % self.shards)
            if paired and (home is None or any(homes.setdefault(it, home) != home for it in paired)):
                raise UserError(
                    f"models.{name}: its requests and responses must meet in one shard, but the cluster "
                    f"already reads {' and '.join(paired)} in several. Log them to a new topic."
                )
        homes = {topic: None for topics in streams.values() for topic in topics} | homes
        terms = {name: _terms(config) for name, config in models.items()}
        tasks = self.tasks | {
            name: task_after(*self.tasks.get(name, ("", [])), it) for name, it in models.items()
        }
        return msgspec.structs.replace(self, revision=revision, models=terms, homes=homes, tasks=tasks)

    def differences(self, other: "Charter") -> list[str]:
        """The settings of `models` that differ. Order matters too, as it names the intersections."""
        found = [f"models.{name}" for name in sorted(self.models.keys() ^ other.models.keys())]
        for name in sorted(self.models.keys() & other.models.keys()):
            # Through the config's class, so that a newer release's defaults count as they would.
            ours, theirs = (ModelConfig.model_validate(it.models[name]).model_dump() for it in (self, other))
            found += [f"models.{name}.{key}" for key in ours if repr(ours[key]) != repr(theirs[key])]
        return found


class Word(msgspec.Struct, tag=True):
    """Something that is learnt from the events, and that all shards must learn alike."""

    about: str
    word: str


class CharterLog:
    """Its methods wait for Kafka, and may raise Unreachable."""

    def __init__(self, settings: Settings, topics: Topics) -> None:
        assert settings.cluster
        self._settings, self._cluster, self._topics = settings, settings.cluster, topics
        self.charter: Charter | None = None
        self._words: dict[str, str] = {}

    def prepare(self) -> None:
        """Make the cluster's topics, and read its charter if it has one."""
        with closing(open_admin(self._settings.kafka)) as admin:
            self._topics.create(admin)
            admin.purge({self._topics.routed(): 0, self._topics.reports(): 0})  # only to see that it may
        self.read()

    def read(self) -> None:
        """Take in the charter, if there is one. It changes nothing in Kafka."""
        with closing(open_client(self._settings.kafka)) as client:
            found = client.describe([topic.name for topic in self._topics.all])
        for name, wanted, _ in self._topics.all:
            if name in found and (count := len(found[name].partitions)) != wanted:
                raise UserError(
                    f"The topic {name} has {count} partitions, not {wanted}. "
                    "A cluster keeps the `cluster.shards` that it began with."
                )
        if self._topics.charter.name in found:
            self._read()

    def admit(self, founding: Charter) -> None:
        """Found or amend the cluster if this config calls for that. Refuses a config that differs."""
        while proposal := self.proposal(founding):  # a rival's may come first
            self._propose(proposal)

    def proposal(self, founding: Charter) -> Charter | None:
        """What a worker with this config would put forward, if anything. Refuses a config that differs."""
        cluster, charter = self._cluster, self.charter
        if charter and not charter.revision:
            raise Failure(
                f"`gapwatch state share` has not finished filling the cluster {cluster.name}. "
                "Wait for it or, if it failed, run it again with another `cluster.name`."
            )
        if charter is None or charter.revision < cluster.revision:
            return (charter or founding).amended(cluster.revision, self._settings.models)
        if differences := charter.differences(founding):
            raise UserError(
                f"This config differs from revision {charter.revision} of the cluster {cluster.name} in "
                f"{', '.join(differences)}. Use the cluster's config or, to change that, set "
                f"`cluster.revision: {charter.revision + 1}`."
            )
        return None

    def reserve(self, founding: Charter) -> None:
        """Found the cluster at revision 0, at which no worker joins it."""
        if self.charter is None:
            self._propose(founding)
        if self.charter != founding:
            raise UserError(
                f"The cluster {self._cluster.name} exists already. Choose another `cluster.name`."
            )

    def release(self) -> None:
        assert self.charter
        self._propose(msgspec.structs.replace(self.charter, revision=self._cluster.revision))

    def agree(self, about: str, choose: Callable[[], str]) -> str:
        """The first word that any worker has chosen."""
        if about not in self._words:
            self._propose(Word(about, choose()))
        return self._words[about]

    def take(self, values: list[bytes]) -> None:
        """Records of the charter's topic, from its start. Taking one again does no harm."""
        for value in values:
            if (found := msgspec.msgpack.decode(value).get("format", FORMAT)) != FORMAT:
                raise Failure(f"The cluster has format {found}, and this gapwatch has format {FORMAT}.")
            match msgspec.msgpack.decode(value, type=Charter | Word):
                case Word(about, word):
                    self._words.setdefault(about, word)
                case Charter() as new if self.charter is None or _follows(new, self.charter):
                    self.charter = new

    def _propose(self, proposal: Charter | Word) -> None:
        try:
            with Producer(self._settings.kafka) as producer:
                producer.send(self._topics.charter.name, [msgspec.msgpack.encode(proposal)])
        except Failure as failure:
            if "authorization" in str(failure).lower():  # as both libraries word it
                raise denied(f"the topic {self._topics.charter.name}", "Write") from None
            raise Unreachable(str(failure)) from None
        self._read()

    def _read(self) -> None:
        for batch in read_between(self._settings.kafka, self._topics.charter.name, 0):
            self.take(batch.values)


def _follows(new: Charter, old: Charter) -> bool:
    """Not a rival's founding, nor an amendment that was made without knowing of `old`'s topics."""
    return new.id == old.id and new.revision > old.revision and old.homes.items() <= new.homes.items()


def _terms(config: ModelConfig) -> dict[str, Any]:
    """A reference file counts by its content, wherever each worker has it."""
    terms = config.model_dump(mode="json")
    if config.reference.path:
        terms["reference"]["path"] = "/" + digest(config.reference.path)
    return terms
