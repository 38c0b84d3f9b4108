"""What the status page says of a cluster, as one of its workers sees it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from monitor.pages.figures import Figures
from monitor.times import SECOND, iso


class Cluster(Struct):
    shards: int
    # Those that this worker holds.
    running: list[int]
    restoring: list[int]
    is_judge: bool
    # Those that have not reported lately, and when any last did.
    missing: list[int]
    heard: str | None

    @property
    def is_silent(self) -> bool:
        """One worker cannot tell whether the fault is its own or the judge's."""
        return len(self.missing) == self.shards

    def role(self) -> str:
        parts = [f"runs {_named(self.running)}"]
        parts += [f"is restoring {_named(self.restoring)}"] if self.restoring else []
        parts += ["is the judge"] if self.is_judge else []
        return (
            f"A cluster of {self.shards} shard{'s' * (self.shards > 1)}. This worker {'; it '.join(parts)}."
        )

    def trouble(self) -> Iterator[str]:
        if self.is_silent and not self.heard:
            yield "This worker has no news of the cluster yet. It is starting, or no worker is the judge."
        elif self.is_silent:
            yield (
                "This worker has no recent news of the cluster, so its numbers are old. "
                "It is starting or cut off, or the judge's worker is gone."
            )
        elif self.missing:
            named = _named(self.missing)
            yield f"Not every shard of the cluster reports, so time stands still. Missing: {named}."


def cluster_of(figures: Figures) -> Cluster | None:
    heard, held = (
        {int(own["shard"]): value for own, value in figures.series(metric)}
        for metric in ("cluster_shard_heard_timestamp_seconds", "cluster_shard_running")
    )
    if not heard:
        return None
    longest_silent, latest = sorted(heard, key=heard.__getitem__), max(heard.values())
    return Cluster(
        len(heard),
        sorted(shard for shard in held if held[shard]),
        sorted(shard for shard in held if not held[shard]),
        bool(figures.total("cluster_judge") == 1),
        sorted(longest_silent[: int(figures.total("cluster_stale_shards"))]),
        iso(round(latest * SECOND)) if latest else None,
    )


def _named(shards: Sequence[int]) -> str:
    """
    >>> _named([]), _named([4]), _named([0, 2, 4])
    ('no shards', 'shard 4', 'shards 0, 2 and 4')
    """
    if len(shards) < 2:
        return f"shard {shards[0]}" if shards else "no shards"
    return f"shards {', '.join(map(str, shards[:-1]))} and {shards[-1]}"
