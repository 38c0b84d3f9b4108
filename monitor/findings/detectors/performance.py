"""`performance_drop`: more misses or more false alarms than before.

Only rates within one true class are judged: a label delay that depends on the outcome cannot move them.
"""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats
from monitor.findings.change import Change
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import Look
from monitor.findings.scan import Spot, scan
from monitor.findings.wording import rate_name
from monitor.stats.rates import Proportions, base_of, by_class, proportions
from monitor.stats.reading import Reading

RATES = ("tpr", "fpr")
# A rare error has risen when it becomes this many times as common.
FACTOR = 2


def detect(look: Look) -> Iterator[Claim]:
    spans = look.reference_spans
    if not len(spans):
        return
    rates = by_class(look.config, RATES)
    change = Change(look, spans, "outcomes", _errors(spans, rates), _errors(look.before, rates))

    def limits(errors: Floats) -> tuple[Floats, Floats]:
        return errors, np.minimum(look.config.findings.performance, errors * (FACTOR - 1))

    def describe(spot: Spot) -> Facts:
        page = spot.at_least > 2 * look.config.findings.performance and not look.labels_are_late
        what = f"The {rate_name(spot.subject)} of {spot.who}"
        return change.facts(spot, what, page=page, complement=base_of(spot.subject) == "tpr")

    def habit() -> Floats:
        return change.habit(np.maximum(look.habit(spans, "outcomes"), look.habit(spans, "decisions")))

    yield from scan(
        look, spans, "performance_drop", rates, change.evidence(limits, habit, rises_only=True), describe
    )


def _errors(reading: Reading, rates: list[str]) -> Proportions:
    hits, total = proportions(reading, rates)
    return Proportions(np.where([base_of(rate) == "tpr" for rate in rates], total - hits, hits), total)
