"""The first step: sends each of a model's events to the shard of its id. The id itself goes no further."""

from collections import Counter, deque
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import get_args

import msgspec
import numpy as np
import polars as pl

from monitor.arrays import Ints, Mask, Numbers
from monitor.cluster.context import Context
from monitor.cluster.joiner import Joiner
from monitor.cluster.messages import Tables, together
from monitor.cluster.reports import Counts
from monitor.config.events import Role, Stream, for_role
from monitor.daemon.recent import recent_events
from monitor.decode.events import Events
from monitor.errors import Failure, UserError
from monitor.ledger.classes import Classes
from monitor.ledger.codebook import people
from monitor.ledger.hashing import DIGEST, Hasher
from monitor.ledger.intake import Intake

# Events that a router may have sent beyond the slowest one's time. They wait in the joiners' memory.
MOST_AHEAD = 150_000
WORDS_SAMPLED = 5000


class Routing(msgspec.Struct):
    """What a router says besides its events."""

    has_begun: bool  # until some router has had an event, time stands at 0
    negatives: dict[Role, str]


def shards_of(keys: Numbers, shards: int) -> Ints:
    """By other bits of the key than `labels.sample` goes by."""
    return np.asarray(keys.view("<u4")[1::4] % shards, dtype=np.int64)


class Router:
    """The `Taker` of one model's events in one shard, whose joiner lends it the codebook."""

    def __init__(self, joiner: Joiner, now: int, context: Context) -> None:
        self.now = now
        self._joiner, self._context = joiner, context
        self._hasher = Hasher(context.charter.hash_key(joiner.name))
        self._unsent: list[Tables] = []
        self._ahead: deque[tuple[int, int]] = deque()

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    @property
    def is_far_ahead(self) -> bool:
        while self._ahead and self._ahead[0][0] <= self._joiner.now:
            self._ahead.popleft()
        return sum(count for _, count in self._ahead) >= MOST_AHEAD

    def feed(self, batches: list[Events], until: int) -> bool:
        self.now = until = max(until, self.now)
        if not (batches := [events for events in batches if events.read]):
            return False
        unknown: Counter[Stream] = Counter()
        for stream in get_args(Stream):
            if frames := [it.frame for it in batches if it.stream == stream and it.frame.height]:
                events = Events(stream, pl.concat(frames, how="diagonal").drop("record"))
                self._learn_classes(events)
                unknown += self._count_unknown(events)
                self._unsent.append({stream: self._hashed(events, until)})
        self._ahead.append((until, sum(events.frame.height for events in batches)))
        intake = Intake()
        intake.count(batches, unknown, until)
        # Once the judge's time is past this, it has all of these events.
        self._joiner.outbox.count(until + 1, Counts(intake))
        return bool(unknown)

    def unknown_classes(self, events: Events) -> Mask:
        return self._joiner.codebook.unknown_classes(events, inline_labels=self._joiner.inline_labels)

    def routing(self) -> Routing:
        words = {role: self._joiner.codebook.classes(role).negative for role in get_args(Role)}
        return Routing(self.now > 0, {role: word for role, word in words.items() if word is not None})

    def deal(self, shards: int) -> list[Tables]:
        """What was fed since the last call, by the shard that it goes to."""
        dealt: list[Tables] = [{} for _ in range(shards)]
        for stream, frame in together(self._unsent).items():
            keys = frame.select(pl.coalesce(pl.col("^twin$"), "id")).to_series()
            to = shards_of(np.frombuffer(b"".join(keys.to_list()), dtype=DIGEST), shards)
            for (shard,), part in frame.with_columns(to=to).partition_by("to", as_dict=True).items():
                dealt[shard][stream] = part.drop("to")
        self._unsent = []
        return dealt

    def _hashed(self, events: Events, until: int) -> pl.DataFrame:
        frame = events.frame
        if "entity" in frame.columns:
            frame = frame.with_columns(entity=people(frame))
        for name in {"id", "twin"}.intersection(frame.columns):
            keys = pl.Series(self._hasher.digests(frame[name].fill_null("")).tolist(), dtype=pl.Binary)
            frame = frame.with_columns(pl.when(pl.col(name).is_not_null()).then(keys).alias(name))
        due = pl.col("time" if events.stream == "predictions" else "arrived")
        return frame.with_columns(due=due.clip(upper_bound=until))

    def _count_unknown(self, events: Events) -> Counter[Stream]:
        own = int(self._joiner.codebook.unknown_classes(events, inline_labels=False).sum())
        carried = int(self.unknown_classes(events).sum()) - own if self._joiner.inline_labels else 0
        return Counter({events.stream: own}) + Counter({"labels": carried})

    def _learn_classes(self, events: Events) -> None:
        """Shards that each took their own commonest word for the negative class might disagree."""
        config, labelled = self._joiner.config, events.stream == "labels" or self._joiner.inline_labels
        roles: dict[str, Role] = {"prediction": "prediction", "decision": "prediction", "label": "label"}
        for column, role in roles.items():
            classes = self._joiner.codebook.classes(role)
            is_read = column in events.frame.columns and (labelled or role != "label")
            if is_read and classes.lacks_negative and classes.commonest_other(events.frame[column]):
                about = f"{self._joiner.name}/{role}/{for_role(config.positive, role)}"
                classes.negative = self._context.agree(about, partial(self._usual, classes, events, column))

    def _usual(self, classes: Classes, events: Events, column: str) -> str:
        """Over all partitions, as those of this shard may hold nothing but a stray word."""
        batches = [events]
        with suppress(UserError, Failure):  # a topic is missing, or the Schema Registry is
            recent = recent_events(self._context.settings, self._joiner.name, {events.stream: WORDS_SAMPLED})
            batches += chain.from_iterable(recent.values())
        words = [it.frame[column].cast(pl.String) for it in batches if column in it.frame.columns]
        return classes.commonest_other(pl.concat(words)) or ""
