"""Where the daemon's records come from: Kafka's `Reader`, or the simulator."""

import time
from collections.abc import Iterable
from typing import Protocol

import polars as pl

from monitor.config.events import Topics
from monitor.daemon.clock import Clock
from monitor.kafka import Batch, Checkpoint, Partition, PartitionStatus, Polled, Status
from monitor.simulate.oversight import with_oversight
from monitor.simulate.serialise import json_lines, with_ids
from monitor.simulate.workload import Playback, Workload


class Source(Protocol):
    """The methods are described on `monitor.kafka.Reader`."""

    def poll(self, timeout: float, enough: int) -> Polled: ...

    def pause(self, partitions: Iterable[Partition]) -> None: ...

    def resume(self) -> None: ...

    def status(self) -> Status: ...

    def checkpoint(self) -> Checkpoint: ...

    def commit(self, checkpoint: Checkpoint) -> None: ...

    def close(self) -> None: ...


class SimulatedSource:
    """A workload, with reviews and twins, as JSON records that are delivered when the clock reaches them."""

    def __init__(self, workload: Workload, topics: Topics, clock: Clock) -> None:
        self._playback = Playback(workload)
        self._clock = clock
        self._time = workload.start
        self._offsets = {Partition(topic or "", 0): 0 for topic in (topics.predictions, topics.labels)}

    def poll(self, timeout: float, enough: int) -> Polled:
        time.sleep(timeout)
        self._time = self._clock.now()
        predictions, labels = self._playback.until(self._time)
        if predictions.height:
            predictions = with_oversight(predictions, self._playback.workload)
        streams = zip(self._offsets, (predictions, labels), strict=True)
        return Polled([self._batch(partition, rows) for partition, rows in streams if rows.height], [])

    def status(self) -> Status:
        return Status(
            None, [], dict.fromkeys(self._offsets, PartitionStatus("caught_up", 0, self._time, False))
        )

    def checkpoint(self) -> Checkpoint:
        return {topic: {"id": None, "offsets": {"0": at}} for (topic, _), at in self._offsets.items()}

    def pause(self, partitions: Iterable[Partition]) -> None:
        """Both topics always end at the same time, so neither gets ahead."""

    def resume(self) -> None: ...

    def commit(self, checkpoint: Checkpoint) -> None: ...

    def close(self) -> None: ...

    def _batch(self, partition: Partition, rows: pl.DataFrame) -> Batch:
        first = self._offsets[partition]
        self._offsets[partition] += rows.height
        values = json_lines(with_ids(rows, self._playback.workload.seed))
        offsets = pl.int_range(first, first + rows.height, eager=True).to_numpy()
        return Batch(partition, values, [None] * rows.height, rows["time"].to_numpy(), offsets, None)
