"""`selective_labels`: one decision's outcomes are never seen. Keeps the verdict that hides their rates."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats
from monitor.findings.criteria import judged_rates
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import SLOW, Look
from monitor.findings.scan import rule
from monitor.stats.reading import Reading
from monitor.stats.visibility import DECISIONS, HIDDEN, OTHER_OUTCOME, hidden, labels_seen, shortfall
from monitor.tally.slices import Slice
from monitor.times import DAY, END_OF_TIME, WEEK

# Labels are back when there are this part of those expected.
BACK = 0.3
ONE_OUTCOME_AFTER = 20


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(SLOW):
        return
    lacking, reference = look.labels_known.lacking, look.spans.reference
    _watch_outcomes(look)
    facts = None
    # Labels that have come back once may come in batches, so the second verdict waits longer.
    readings = [_recent(look, length) for length in (DAY, WEEK, 40 * DAY, END_OF_TIME)]
    for position, decision in enumerate(DECISIONS):
        since, until = lacking.get(decision, (0, 0))
        for reading in readings[2 if 0 < until < END_OF_TIME else 0 :]:
            if not np.isnan(share := reading.derived(shortfall)[position]):
                if until < END_OF_TIME and share < HIDDEN:
                    lacking[decision] = (since if until else int(reading.starts)), END_OF_TIME
                elif until == END_OF_TIME and share > BACK:
                    lacking[decision] = since, look.time
                break
        if lacking.get(decision, (0, 0))[1] == END_OF_TIME:
            facts = _facts(look, position, labels_seen(readings[-1]), "labels")
        elif not facts and look.habits is not None and reference.derived(hidden)[position]:
            facts = _facts(look, position, labels_seen(reference), "labels in the reference")
    yield from rule(look, "selective_labels", {(Slice(), "label"): facts} if facts else {})


def _recent(look: Look, length: int) -> Reading:
    """The labels of about so long, beside the decisions that they are about."""
    spans = look.spans
    span = min(int(np.searchsorted(spans.ends - spans.starts, length)), len(spans) - 1)
    made = look.between(int(spans.starts[span]) - look.label_delay, look.end - look.label_delay)
    reading = look.reading(
        lambda sheet: made[sheet][0] if sheet == "decisions" and len(made) else spans[sheet][span]
    )
    reading.starts = made.starts[0] if len(made) else spans.starts[span]
    return reading


def _watch_outcomes(look: Look) -> None:
    """While only one outcome has been reported, and not for everyone, the other may just be slower."""
    by_class, made = labels_seen(look.spans)[-1].sum(axis=-1), look.spans["decisions"][-1, 0]
    decided = made @ ~look.spans.derived(hidden)[-1] * look.config.labels.sample
    look.labels_known.lacking.pop(OTHER_OUTCOME, None)
    if not by_class.all() and ONE_OUTCOME_AFTER <= by_class.sum() < 0.9 * decided:
        look.labels_known.lacking[OTHER_OUTCOME] = 0, END_OF_TIME


def _facts(look: Look, decision: int, seen: Floats, what: str) -> Facts:
    lost = ("TPR, FPR, accuracy, prevalence and", ("NPV", "PPV")[decision])
    message = (
        f"{seen[:, decision].sum():,.0f} of {seen.sum():,.0f} {what} are for {DECISIONS[decision]} "
        f"decisions, so {' '.join(lost)} cannot be known from them and are left out; the selection rate and "
        f"{('PPV', 'NPV')[decision]} still can."
    )
    # A team whose criteria need none of those has nothing to do.
    needed = set(judged_rates(look.config)) - {"selection", ("ppv", "npv")[decision]}
    return Facts(message, "ticket" if needed else "info", {"decision": DECISIONS[decision]})
