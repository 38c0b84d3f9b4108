"""One Kafka reader for a whole worker, in which each of its parts sees only its own partitions."""

from collections.abc import Callable, Iterable

from monitor.config.kafka import KafkaConfig
from monitor.kafka import Checkpoint, Partition, Polled, Reader, Status


class Reading:
    def __init__(self, config: KafkaConfig, topics: Iterable[str], *, headers: bool) -> None:
        self._views: list[View] = []
        self._reader = Reader(config, topics, headers=headers, wanted=self._wanted)
        self._published: dict[View, Checkpoint] = {}
        self.status = self._reader.status()
        self.checkpoint: Checkpoint = {}

    def view(self, wanted: Callable[[Partition], bool], checkpoint: Checkpoint | None) -> "View":
        """No two open views may want the same partition."""
        view = View(self, wanted, checkpoint or {})
        self._views.append(view)
        self._reader.take_up(checkpoint or {})
        return view

    def poll(self, timeout: float, enough: int) -> None:
        self._reader.resume()
        for view in self._views:
            self._reader.pause(filter(view.wanted, self.status.partitions) if view.waiting else view.paused)
        batches, gaps = self._reader.poll(timeout, enough)
        self.status, self.checkpoint = self._reader.status(), self._reader.checkpoint()
        for view in self._views:
            view.polled.batches.extend(batch for batch in batches if view.wanted(batch.partition))
            view.polled.gaps.extend(gap for gap in gaps if view.wanted(gap.partition))
            view.is_current = True

    def publish(self, view: "View", checkpoint: Checkpoint) -> None:
        self._published[view] = checkpoint
        together: Checkpoint = {}
        for each in self._published.values():
            for name, topic in each.items():
                together.setdefault(name, {"id": None, "offsets": {}})["offsets"].update(topic["offsets"])
        self._reader.commit(together)

    def drop(self, view: "View") -> None:
        self._views.remove(view)
        self._published.pop(view, None)
        self._reader.let_go()

    def close(self) -> None:
        self._reader.close()

    def _wanted(self, partition: Partition) -> bool:
        return any(view.wanted(partition) for view in self._views)


class View:
    """A `Source` that never waits: it gives what the reader's polls have brought since it was last asked."""

    def __init__(self, reading: Reading, wanted: Callable[[Partition], bool], checkpoint: Checkpoint) -> None:
        self._reading, self.wanted = reading, wanted
        self.polled = Polled([], [])
        self.paused: set[Partition] = set()
        self.is_current = False  # whether the reader has polled since this view opened
        self._status = Status("not read yet", [], {})
        self._checkpoint = checkpoint

    @property
    def waiting(self) -> bool:
        return bool(self.polled.batches)

    def poll(self, timeout: float = 0, enough: int = 0) -> Polled:
        polled, self.polled = self.polled, Polled([], [])
        if self.is_current:
            status = self._reading.status
            partitions = {at: each for at, each in status.partitions.items() if self.wanted(at)}
            self._status = Status(status.problem, status.missing_topics, partitions)
            self._checkpoint = self._checkpoint | self._own(self._reading.checkpoint)
        return polled

    def pause(self, partitions: Iterable[Partition]) -> None:
        self.paused.update(partitions)

    def resume(self) -> None:
        self.paused.clear()

    def status(self) -> Status:
        return self._status

    def checkpoint(self) -> Checkpoint:
        return self._checkpoint

    def commit(self, checkpoint: Checkpoint) -> None:
        self._reading.publish(self, checkpoint)

    def close(self) -> None:
        self._reading.drop(self)

    def _own(self, checkpoint: Checkpoint) -> Checkpoint:
        own: Checkpoint = {}
        for name, topic in checkpoint.items():
            offsets = {n: at for n, at in topic["offsets"].items() if self.wanted(Partition(name, int(n)))}
            # A topic may have been made again, without this view's partitions.
            if offsets or name in self._checkpoint:
                own[name] = {"id": topic["id"], "offsets": offsets}
        return own


class Tail:
    """A view of one of the cluster's own partitions."""

    def __init__(self, reading: Reading, partition: Partition, offset: int | None) -> None:
        self._partition = partition
        start: Checkpoint = {partition.topic: {"id": None, "offsets": {str(partition.number): offset or 0}}}
        self._view = reading.view(partition.__eq__, None if offset is None else start)

    def poll(self) -> Polled:
        return self._view.poll()

    @property
    def offset(self) -> int | None:
        """Of the next record."""
        topic = self._view.checkpoint().get(self._partition.topic)
        return topic["offsets"].get(str(self._partition.number)) if topic else None

    @property
    def read_through(self) -> int:
        """Everything that was committed before this time has been polled."""
        status = self._view.status().partitions.get(self._partition)
        return (status and status.read_through) or 0

    def close(self) -> None:
        self._view.close()
