"""Counts the records that were lost unread, and notes each loss in the journals of the models concerned."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from monitor.catalogue import Samples, declare, each
from monitor.engine.model import Model
from monitor.kafka import GAP_REASONS, Gap

GAPS = declare("kafka_gaps_total", "Times that records were lost unread.", "topic", "reason", type="counter")
LOST = declare(
    "kafka_lost_records_total", "Offsets in those gaps, where known.", "topic", "reason", type="counter"
)


class Gaps:
    def __init__(self, checkpoint: Mapping[str, Any]) -> None:
        # By "TOPIC/REASON".
        self._gaps: Counter[str] = Counter(checkpoint.get("gaps"))
        self._lost: Counter[str] = Counter(checkpoint.get("lost"))

    def count(self, gap: Gap, models: Iterable[Model]) -> None:
        key = f"{gap.partition.topic}/{gap.reason}"
        self._gaps[key] += 1
        self._lost[key] += gap.lost or 0
        for model in models:
            if model.config.topics and gap.partition.topic in model.config.topics.streams():
                model.journal.note(model.now, "records_lost", message=str(gap), records=gap.lost)

    def checkpoint(self) -> dict[str, Any]:
        return {"gaps": dict(self._gaps), "lost": dict(self._lost)}

    def samples(self, topics: Iterable[str]) -> Iterator[Samples]:
        for topic in sorted(topics):
            for metric, counts in ((GAPS, self._gaps), (LOST, self._lost)):
                values = [counts[f"{topic}/{reason}"] for reason in GAP_REASONS]
                yield Samples(metric, values, {"topic": topic}, each("reason", GAP_REASONS))
