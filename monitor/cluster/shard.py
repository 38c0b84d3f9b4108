"""One shard while it runs on this worker: a router and a joiner for each model, which commit together.

A new revision of the config goes through in order, so that no step meets rows of another config:

1. The router sends no more events, and names the new revision.
2. A joiner that has heard it from every router reports all that it still holds, names it too, and rests.
3. The judge, having heard it from every joiner, opens the models under the new config.
4. Joiners and routers go on once their replica shows that.
"""

import time
from pathlib import Path

import msgspec

from monitor.cluster.changelog import Changelog
from monitor.cluster.context import Context
from monitor.cluster.inbox import Bookmark, Inbox
from monitor.cluster.joiner import Joiner, JoinerState, RoutedCabinet
from monitor.cluster.messages import Message, Share, addressed, together
from monitor.cluster.router import Router, Routing
from monitor.daemon.inflow import Inflow
from monitor.daemon.intake import Intake, Lane
from monitor.daemon.routes import routes_by_topic
from monitor.engine.keeper import Keeper
from monitor.engine.state import load_state
from monitor.kafka import Checkpoint, Gap, Partition
from monitor.kafka.cluster import Outgoing
from monitor.state.rocks import RocksStore
from monitor.times import END_OF_TIME

# Seconds between commits while other shards wait for them.
HURRIED = 0.2
# Enough to keep up with what a step takes in.
EXPIRIES_A_STEP = 3
JOINED_AT_ONCE = 40_000


class ShardState(msgspec.Struct):
    """The checkpoint of a shard's store."""

    # The revisions that the router and the joiners have named.
    routed: int = 0
    joined: int = 0
    # Of the newest replica that the joiners have followed. An older one would undo what they did.
    replica_offset: int = 0
    offsets: Checkpoint = {}
    times: dict[str, int] = {}
    inbox: Bookmark = msgspec.field(default_factory=Bookmark)
    joiners: dict[str, JoinerState] = {}


class Shard:
    """After Unreachable or Interrupted, close it."""

    def __init__(self, number: int, folder: Path, context: Context) -> None:
        self.number, self._context = number, context
        self.store = RocksStore(folder, buffer=8 << 20)
        self._changelog = Changelog(self.store, context.topics.ledgers(number))
        self._changelog.follow(context.reading, context.charter.id)
        self.tenure = context.claim(self._changelog)
        self._running: _Running | None = None
        self._committed_at = 0.0
        self.is_untidy = False  # set it to have the next steps do the expiry
        # The routed records before this offset are in a commit, and will never be read again.
        self.used: dict[Partition, int] = {}

    @property
    def is_running(self) -> bool:
        return self._running is not None

    @property
    def intake(self) -> Intake | None:
        return self._running.inflow.intake if self._running and self._running.inflow else None

    def poll(self) -> None:
        if self._running and self._running.inflow and not self.tenure.is_writing:
            with self._context.effort.on("decode"):
                self._running.inflow.poll()

    def step(self) -> bool:
        """Do what has become possible. True if more is."""
        was_writing = self.tenure.is_writing
        with self._context.effort.on("store"):
            restoring = self._changelog.catch_up()
            if not self.tenure.is_free():
                return restoring
        if self._running is None:
            self._running = _Running.if_possible(self.number, self.store, self._context)
            if self._running is None:
                return False
        running = self._running
        if was_writing:
            self.used = running.committed()
        self.is_untidy = self.is_untidy and running.housekeep()
        more = running.step() or self.is_untidy
        if self.store.wants_commit or (
            running.is_awaited and time.monotonic() - self._committed_at >= HURRIED
        ):
            self.commit()
        return more

    def commit(self) -> None:
        if self._running and not self.tenure.is_writing:
            messages = self._running.stage()
            with self._context.effort.on("store"):
                self.tenure.commit(messages, self._running.arrivals())
            self._committed_at = time.monotonic()

    def close(self) -> None:
        self.tenure.close()
        self._changelog.stop_following()
        if self._running:
            self._running.close()
        self.store.close()


class _Running:
    """A shard whose store is restored."""

    @classmethod
    def if_possible(cls, number: int, store: RocksStore, context: Context) -> "_Running | None":
        """Not before this worker knows all that the shard's last owner knew."""
        state = msgspec.json.decode(Keeper(store).state.checkpoint, type=ShardState | None) or ShardState()
        is_informed = (
            context.charter.revision >= state.routed and context.replica.offset >= state.replica_offset
        )
        return cls(number, store, state, context) if is_informed else None

    def __init__(self, number: int, store: RocksStore, state: ShardState, context: Context) -> None:
        self._number, self._store, self._state, self._context = number, store, state, context
        self._keeper: Keeper[Joiner] = Keeper(store)
        routed = context.topics.routed(number)
        self._inbox = Inbox(context.reading, routed, context.charter.shards, Routing, state.inbox)
        self._routers: dict[str, Router] = {}
        self.inflow: Inflow | None = None
        self._revision = 0  # of the joiners
        self._gaps: list[Gap] = []
        state.routed = context.charter.revision
        self._follow_judge()

    @property
    def is_awaited(self) -> bool:
        """Whether a commit should not wait for its usual time."""
        filling = any(joiner.is_filling for joiner in self._keeper.models.values())
        return filling or any(router.is_far_ahead for router in self._routers.values())

    def committed(self) -> dict[Partition, int]:
        """Call it when a commit has succeeded. Returns what it made needless in the routed topic."""
        if self.inflow:
            self.inflow.intake.source.commit(self._state.offsets)
        self._follow_judge()
        return {self._inbox.partition: self._state.inbox.oldest or 0}

    def step(self) -> bool:
        if self.inflow:
            with self._context.effort.on("route"):
                self._gaps += self.inflow.take_gaps()
                self.inflow.feed(self._must_wait)
        with self._context.effort.on("join"):
            for joiner in (filling := [it for it in self._keeper.models.values() if it.is_filling]):
                joiner.fill()
            more = not filling and not self._is_resting and self._join()
        return more or bool(self.inflow and self.inflow.intake.more_due)

    def stage(self) -> list[Outgoing]:
        """The messages to send. What they leave behind is then among the store's pending writes."""
        state = self._state
        with self._context.effort.on("route"):
            parcels = self._parcels()
        with self._context.effort.on("join"):
            shares = {name: joiner.report() for name, joiner in self._keeper.models.items()}
            stalled = self.inflow.intake.stalled_models() if self.inflow else set()
            report = Message(self._number, max(state.joined, self._revision), shares, self._gaps, stalled)
            self._gaps, state.inbox = [], self._inbox.bookmark()
            self._keeper.stage(state)
            return [*parcels, *addressed(report, self._context.topics.reports())]

    def arrivals(self) -> dict[bytes, tuple[int, int]]:
        """For each model, the earliest and the latest that the ledger holds."""
        keeper = self._keeper
        spans = {
            keeper.prefix(name): (it.ledger.oldest(), it.ledger.state.latest)
            for name, it in keeper.models.items()
        }
        for name in keeper.state.models.keys() - keeper.models.keys():
            if not load_state(keeper.space(name)).ledger.records:
                spans[keeper.prefix(name)] = END_OF_TIME, 0
        return spans

    def housekeep(self) -> bool:
        if self._is_resting or any(joiner.is_filling for joiner in self._keeper.models.values()):
            return False
        budget = self._context.settings.max_state_size // self._context.charter.shards
        return all(self._keeper.housekeep(budget) for _ in range(EXPIRIES_A_STEP))

    def close(self) -> None:
        self._inbox.close()
        if self.inflow:
            self.inflow.intake.source.close()

    @property
    def _is_resting(self) -> bool:
        return self._state.joined > self._revision

    def _must_wait(self, lane: Lane) -> bool:
        return any(self._routers[name].is_far_ahead for name in lane.models)

    def _parcels(self) -> list[Outgoing]:
        """One for every shard, as each must learn how far this router has got."""
        state, shards = self._state, self._context.charter.shards
        parcels: list[Message[Routing]] = [Message(self._number, state.routed) for _ in range(shards)]
        if self.inflow:
            state.offsets = self.inflow.intake.checkpoint()
            # A lane has no time until its first record, which this shard's partitions may never have.
            reached = {name: it.time or it.complete for it in self.inflow.intake.lanes for name in it.models}
            for name, router in self._routers.items():
                state.times[name], facts = router.now, router.routing()
                for parcel, tables in zip(parcels, router.deal(shards), strict=True):
                    parcel.shares[name] = Share(max(router.now, reached[name]), facts, tables)
        routed = self._context.topics.routed
        return [record for to, parcel in enumerate(parcels) for record in addressed(parcel, routed(to))]

    def _join(self) -> bool:
        """True if more is due than one step takes."""
        new, gaps = self._inbox.read()
        self._gaps += gaps
        is_last, more = self._inbox.revision > self._revision, False
        for name, joiner in self._keeper.models.items():
            for message in new:
                if share := message.shares.get(name):
                    joiner.learn_negatives(share.facts.negatives)
            latest, until = self._inbox.latest(name), joiner.now
            if latest and (until or any(share.facts.has_begun for share in latest)):
                complete = min(share.until for share in latest)
                until = max(until, self._inbox.within(name, complete, JOINED_AT_ONCE))
                more |= until < complete
            shares = self._inbox.take(name, END_OF_TIME if is_last else until)
            joiner.feed(together(share.tables for share in shares), until)
        if is_last:
            self._state.joined = self._inbox.revision
        return more

    def _follow_judge(self) -> None:
        """Between two commits' work, so that each report is made under one plan."""
        replica, state, keeper = self._context.replica, self._state, self._keeper
        revision, plans = replica.state.revision, replica.engine.models
        if state.joined > revision or replica.offset < state.replica_offset:
            return
        state.replica_offset = replica.offset
        if revision != self._revision:
            self._revision, keeper.models = revision, {}
            self._inbox.begin_revision()
            for name, plan in plans.items():
                cabinet = RoutedCabinet(self._store.rows, keeper.prefix(name))
                own = state.joiners.setdefault(name, JoinerState())
                keeper.models[name] = Joiner(plan, keeper.space(name), cabinet, own)
                keeper.models[name].start()
            if revision == state.routed:
                self._begin_routing()
        for name, joiner in keeper.models.items():
            joiner.follow(plans[name], revision, replica.state.filled.get(name, {}))

    def _begin_routing(self) -> None:
        context, state = self._context, self._state
        settings, charter = context.settings, context.charter
        self._routers = {
            name: Router(joiner, state.times.get(name, 0), context)
            for name, joiner in self._keeper.models.items()
        }
        topics = settings.topics
        source = context.reading.view(
            lambda at: at.topic in topics and charter.reader_of(at) == self._number, state.offsets
        )
        routes = routes_by_topic(settings, self._store)
        self.inflow = Inflow(settings, source, routes, self._routers, context.clock, context.dead_letters)
