"""Events for a running daemon, and the counts that they must give."""

import json
import random
import time
from collections import Counter

from monitor.config.kafka import KafkaConfig
from monitor.kafka import Producer
from tests.daemon.process import EVERYONE

SEXES = ("female", "male")


def now():
    return int(time.time() * 1000)


def encoded(events):
    return [json.dumps(event).encode() for event in events]


def predictions(ids, **fields):
    return encoded({"id": n, "score": 0.9, "sex": "female"} | fields for n in ids)


def labels(ids, **fields):
    return encoded({"id": n, "label": 1} | fields for n in ids)


def bulk_producer(kafka):
    return Producer(KafkaConfig(bootstrap_servers=kafka.bootstrap_servers, client="librdkafka"))


class Traffic:
    """Labels come before, with or after their predictions, and a tenth of all events come twice."""

    def __init__(self, kafka, topics):
        self._kafka, self._topics = kafka, topics
        self._luck = random.Random(0)
        self._later = {"predictions": [], "labels": []}
        self.confusion, self.sent = Counter(), Counter()

    def send(self, people, producer=None):
        """With no people, it sends only what was held back."""
        if producer is None:
            with bulk_producer(self._kafka) as own:
                return self.send(people, own)
        due, self._later = self._later, {"predictions": [], "labels": []}
        for _ in range(people):
            name, sex = f"person-{self.confusion.total()}", self._luck.choice(SEXES)
            score, label = self._luck.random(), self._luck.randrange(2)
            self.confusion[sex, label, score >= 0.5] += 1
            events = {
                "predictions": predictions([name], score=score, sex=sex),
                "labels": labels([name], label=label),
            }
            for stream, event in events.items():
                for _ in range(1 + (self._luck.random() < 0.1)):
                    self._luck.choice([due, self._later])[stream] += event
        for stream, values in due.items():
            producer.send(self._topics[stream], values)
            self.sent[stream] += len(values)
        return producer.flush()

    def check(self, daemon):
        """Sends what was held back, and asserts that every event has counted exactly once."""
        self.send(0)
        metrics = daemon.wait_for_events(self.sent.total(), timeout=180)
        assert {stream: metrics.total("events_total", stream=stream) for stream in self.sent} == self.sent
        assert metrics.total("window_predictions", window="7d", **EVERYONE) == self.confusion.total()
        for sex in SEXES:
            expected = tuple(
                self.confusion[sex, label, decision] for label in (0, 1) for decision in (False, True)
            )
            assert metrics.confusion("7d", attribute="sex", group=sex) == expected
        for loss in ("join_waiting", "rejected_events_total", "kafka_gaps_total"):
            assert metrics.total(loss) == 0
        return metrics
