from collections import Counter, defaultdict
from operator import itemgetter
from pathlib import Path

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from river import metrics, sketch, utils

from benchmarks.speed.timing import Stopwatch


class Monitor:
    """An event updates its cell alone, and is joined in a dict: the least that gives every slice."""

    def __init__(self, groups, numeric, categorical):
        self.cell_of, self.numeric, self.categorical = itemgetter(*groups), ["score", *numeric], categorical
        self.histograms = defaultdict(lambda: [sketch.Histogram(max_bins=20) for _ in self.numeric])
        self.categories = defaultdict(lambda: [Counter() for _ in categorical])
        self.confusion = defaultdict(lambda: utils.Rolling(metrics.ConfusionMatrix, window_size=1_000_000))
        self.decisions, self.labels = {}, {}

    def update(self, event):
        key = event["id"]
        if "label" in event:
            self.labels[key] = event["label"] == 1
        else:
            cell = self.cell_of(event)
            for histogram, name in zip(self.histograms[cell], self.numeric, strict=True):
                histogram.update(event[name])
            for counts, name in zip(self.categories[cell], self.categorical, strict=True):
                counts[event[name]] += 1
            self.decisions[key] = cell, event["score"] >= 0.5
        if key in self.labels and key in self.decisions:
            cell, decision = self.decisions.pop(key)
            self.confusion[cell].update(self.labels.pop(key), decision)

    def check(self):
        assert self.confusion
        assert not self.labels
        assert not self.decisions


def join(predictions, labels, **columns):
    lines = (line for path in (predictions, labels) for line in Path(path).read_bytes().splitlines())
    events, monitor = sorted(map(orjson.loads, lines), key=itemgetter("timestamp")), Monitor(**columns)
    with Stopwatch() as watch:
        for event in events:
            monitor.update(event)
    monitor.check()
    return watch.result()


def consume(broker, topics, partitions, events, **columns):
    monitor = Monitor(**columns)
    with Stopwatch() as watch:
        consumer = Consumer({"bootstrap.servers": broker, "group.id": "river", "enable.auto.commit": False})
        consumer.assign([TopicPartition(it, n, OFFSET_BEGINNING) for it in topics for n in range(partitions)])
        while events > 0:
            for message in (messages := consumer.consume(min(events, 10_000), 1)):
                monitor.update(orjson.loads(message.value()))
            events -= len(messages)
    monitor.check()
    return watch.result()
