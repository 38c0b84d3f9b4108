"""Helpers for driving a Reader."""

from monitor.kafka import Reader
from tests.services import wait_until


def numbered(count, start=0):
    return [b"event-%05d" % number for number in range(start, start + count)]


def values_of(batches):
    return [value for batch in batches for value in batch.values]


class Recorder(Reader):
    """A Reader that keeps what it has delivered."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.batches, self.gaps = [], []

    @property
    def values(self):
        return values_of(self.batches)

    def until(self, condition, timeout=30):
        def polled():
            batches, gaps = self.poll(0.05)
            self.batches += batches
            self.gaps += gaps
            return condition()

        wait_until(polled, timeout, interval=0, message=condition)
        return self

    def until_caught_up(self, count=0):
        return self.until(lambda: self.status().caught_up and len(self.values) >= count)


def read_all(config, topic, checkpoint=None, **options):
    with Recorder(config, [topic], checkpoint, **options) as reader:
        return reader.until_caught_up()
