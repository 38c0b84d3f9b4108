"""What a config will cost in series, disk and memory, without running it.

The figures mirror the engine's layout, which takes too long to import here. tests/config/test_sizing.py
holds them against a real run: a new statistic or sheet adds its share below.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import prod

from monitor.config.model import ModelConfig
from monitor.times import DAY, HOUR, MINUTE

ASSUMED_GROUPS = 5

# Series in one window of one version. Groups and the population have more than intersections do.
SERIES_PER_SLICE = 55
SERIES_PER_GROUP = 39
SERIES_PER_FEATURE = 5
SERIES_PER_PARTITION = 6
SERIES_PER_MODEL = 120
SERIES_PER_SUMMARY = 10
RELIABILITY_SERIES = 20  # per group, in the longest window only
PSI_BINS = 11

# A bucket's counters, and how many of them one labelled prediction touches in each slice that holds it.
COUNTERS_PER_SLICE, TOUCHED_PER_SLICE = 290, 4
COUNTERS_PER_GROUP, TOUCHED_PER_GROUP = 520, 12
COUNTERS_PER_FEATURE = 21
DISK_PER_COUNTER = 6
# One prediction fills its groups' 205 sums for joint drift, and these do not compress.
JOINT_DISK = 205 * 16
# The buckets that findings keep, as width: how far back. Each window has about this many of its own.
KEPT = {MINUTE: HOUR, 5 * MINUTE: 3 * HOUR, HOUR: 8 * DAY}
BUCKETS_PER_WINDOW = 70
# What the disk budget counts for a waiting prediction or label.
DISK_PER_RECORD = 100
# The write-ahead log, and files that await compaction.
WORKING_DISK = 260_000_000

# Libraries and batches, the store's buffers, and the engine's cache of buckets at its fullest.
BASE_MEMORY = 520_000_000
STORE_MEMORY = 110_000_000
CACHE_MEMORY = 112 << 20
MEMORY_PER_SERIES = 700


@dataclass(frozen=True)
class Needs:
    slices: int
    # Of `version="all"`. Each version that events name adds about as many, up to `limits.versions`.
    series: int
    join_disk: float
    tally_disk: float


def assumed_groups(model: ModelConfig, seen: Mapping[str, int], given: Mapping[str, int]) -> dict[str, int]:
    sizes = {name: len(it.edges) + 1 if it.edges else ASSUMED_GROUPS for name, it in model.groups.items()}
    return {
        name: min(given.get(name) or seen.get(name) or size, model.limits.groups + 1)
        for name, size in sizes.items()
    }


def needs(model: ModelConfig, groups: Mapping[str, int], per_day: float, age: int | None = None) -> Needs:
    """Once the state has levelled off, or else at this age. Without a default label, all get a real one."""
    views = [
        view for size in range(2, model.limits.depth + 1) for view in combinations(groups.values(), size)
    ]
    plain = 1 + sum(groups.values())
    slices = plain + min(sum(map(prod, views)), model.limits.intersections)
    features = len(model.features)
    featured = slices if model.drift.intersections else plain

    per_window = (
        slices * SERIES_PER_SLICE + plain * SERIES_PER_GROUP + featured * features * SERIES_PER_FEATURE
    )
    on_request = len(model.drift.statistics) + SERIES_PER_SUMMARY * model.drift.summaries
    per_window += featured * (features + 1) * on_request + slices * SERIES_PER_SLICE * len(model.classes[1:])
    per_window += (len(groups) + len(views)) * SERIES_PER_PARTITION
    distributions = (len(model.windows) + 1) * (features + 1) * PSI_BINS
    series = len(model.windows) * per_window + distributions + SERIES_PER_MODEL
    series += plain * RELIABILITY_SERIES + len(groups) * (features + 1)

    age = age or max(model.history, model.labels.horizon)
    counters = slices * COUNTERS_PER_SLICE + featured * features * COUNTERS_PER_FEATURE
    touched = (1 + len(groups) + len(views)) * TOUCHED_PER_SLICE + (1 + len(groups)) * features
    counters += plain * COUNTERS_PER_GROUP
    touched += (1 + len(groups)) * TOUCHED_PER_GROUP
    joint = JOINT_DISK if model.drift.joint and features > 1 else 0

    def bucket_disk(predictions: float) -> float:
        groups_seen = _distinct((1 + len(groups)) * predictions, plain)
        return _distinct(touched * predictions, counters) * DISK_PER_COUNTER + joint * groups_seen

    levels = KEPT | {DAY: model.history}
    levels |= {
        length // BUCKETS_PER_WINDOW: length for length in model.window_lengths.values() if length < 2 * DAY
    }
    stored = sum(
        min(kept, age) / width * bucket_disk(per_day * width / DAY) for width, kept in levels.items()
    )
    labelled = not model.labels.default and (model.topics is None or model.topics.labels is not None)
    records = (1 + labelled) * per_day * model.labels.sample * min(model.labels.horizon, age) / DAY
    return Needs(slices, series, records * DISK_PER_RECORD, stored)


def memory(models: Iterable[Needs]) -> int:
    """The most that the process should take, with one version per model. Traffic does not change it."""
    return BASE_MEMORY + STORE_MEMORY + CACHE_MEMORY + MEMORY_PER_SERIES * sum(it.series for it in models)


def _distinct(draws: float, counters: int) -> float:
    """Roughly how many counters are not zero, as only those are stored."""
    return draws * counters / (draws + counters)
