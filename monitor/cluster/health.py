"""The cluster's own metrics. Each worker serves them."""

from collections.abc import Collection, Iterable, Iterator

from monitor.catalogue import Samples, declare, each
from monitor.cluster.replica import JudgeState
from monitor.times import SECOND

# A running shard reports every second, and the judge commits every five at most.
STALE_AFTER = 20 * SECOND

STALE = declare(
    "cluster_stale_shards",
    "Shards not heard from for 20 s, by this worker's copy. While one is missing, event time stands still.",
)
HEARD = declare(
    "cluster_shard_heard_timestamp_seconds", "When the judge last heard from the shard; 0 if never.", "shard"
)
RUNNING = declare(
    "cluster_shard_running",
    "For each shard that this worker holds: 1 if it runs, 0 while it is being restored.",
    "shard",
)
JUDGE = declare("cluster_judge", "1 on the worker that merges the shards and judges the findings.")
REVISION = declare("cluster_revision", "The revision of the config that the cluster's models run under.")
SUPERSEDED = declare(
    "cluster_worker_superseded", "1 if this worker takes no shards, as a newer revision has other models."
)
INCOMPLETE = declare(
    "cluster_retallying",
    "1 while shards send their ledgers for a new config or reference. The model has no statistics meanwhile.",
    "model",
)
STALLED = declare(
    "cluster_stalled_shards",
    "Shards that wait for the Schema Registry or for a partition, so that the model's time stands still.",
    "model",
)


def of_cluster(state: JudgeState, shards: int, models: Iterable[str], now: int) -> Iterator[Samples]:
    heard = [state.heard.get(shard, 0) for shard in range(shards)]
    yield Samples(STALE, sum(now - time > STALE_AFTER for time in heard))
    yield Samples(HEARD, [time / SECOND for time in heard], rows=_shards(range(shards)))
    yield Samples(REVISION, state.revision)
    for model in models:
        yield Samples(STALLED, sum(model in it for it in state.stalled.values()), {"model": model})
        yield Samples(INCOMPLETE, model in state.incomplete, {"model": model})


def of_worker(running: dict[int, bool], *, is_judge: bool, is_superseded: bool) -> Iterator[Samples]:
    yield Samples(RUNNING, list(running.values()), rows=_shards(running))
    yield Samples(JUDGE, is_judge)
    yield Samples(SUPERSEDED, is_superseded)


def _shards(numbers: Collection[int]) -> list[dict[str, str]]:
    return each("shard", [str(number) for number in numbers])
