"""`label_coverage` over time: labels have stopped, or fewer come within their usual delay."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import ratio
from monitor.findings.finding import Claim, Facts, Finding, Key
from monitor.findings.look import Look
from monitor.findings.maturity import age_with
from monitor.findings.scan import rule
from monitor.findings.wording import percent
from monitor.stats.delay import by_class, mean_seconds
from monitor.stats.intervals import wilson
from monitor.tally.levels import Run
from monitor.tally.sheets.delays import DELAY_BINS, DELAY_BOUNDS, cohort_classes
from monitor.tally.slices import Slice
from monitor.tally.tallies import ALL_VERSIONS
from monitor.times import DAY, HOUR, SECOND, WEEK, ceil_to, floor_to, iso, moment, spell

KIND = "label_coverage"
# Silence or a shortfall means something only where this many labels were expected.
EXPECTED = 50
_MEMORY = 100 * DAY
_USUAL = 35 * DAY


def detect(look: Look) -> Iterator[Claim]:
    if not (look.first_in(HOUR) or look.open) or look.is_timeless:
        return
    was_stopped, was_slow = (
        look.open.get(Key(look.version_name, KIND, Slice(), it)) for it in ("stopped", "slowed")
    )
    stopped = _stopped(look, was_stopped)
    slowed = _slowed(look, was_slow) if look.first_in(DAY) and not stopped else was_slow and was_slow.facts
    found = {"stopped": stopped, "slowed": slowed}
    yield from rule(look, KIND, {(Slice(), subject): facts for subject, facts in found.items() if facts})


def _stopped(look: Look, finding: Finding | None) -> Facts | None:
    now = look.hour
    if not finding and look.tallies.total("delays", ALL_VERSIONS, [Run(HOUR, now - HOUR, now)])[0].any():
        return None
    # Delays are read by the whole hour. Outcomes show this hour's labels too, if all of them are real.
    latest = look.between(now, look.end)
    if len(latest) and not look.config.labels.default and latest["outcomes"].any():
        return None
    split = max(floor_to(now, DAY) - WEEK, 0)
    runs = Run(DAY, max(split - _MEMORY, 0), split), Run(HOUR, split, now)
    delays = np.concatenate([look.tallies.buckets("delays", ALL_VERSIONS, run)[:, 0] for run in runs])
    edges = np.concatenate([*(np.arange(run.start, run.end, run.width) for run in runs), [now]])
    came = np.flatnonzero(delays[:, :-1].any(axis=1))
    last = int(edges[came[-1] + 1]) if len(came) else 0
    if finding:
        return finding.facts if last <= finding.opened else None
    if not len(came):
        return _never_started(look)
    first, delay = int(edges[came[0]]), round(float(mean_seconds(delays.sum(axis=0))) * SECOND)
    if now - last <= _patience(
        last - first, int((edges[came[1:]] - edges[came[:-1] + 1]).max(initial=0)), delay
    ):
        return None
    earlier = _predictions(look, first - delay, last - delay)
    # Old predictions are kept by the day, so a shorter silence takes its share of the next day's.
    begins = ceil_to(last - delay, grain := look.grain(last - delay))
    ends = min(floor_to(max(now - delay, begins + grain), grain), now)
    since = _predictions(look, begins, ends) * min((now - last) / max(ends - begins, 1), 1)
    expected = since * min(delays[:, :-1].sum() / max(earlier, 1), 1)
    if expected < EXPECTED:
        return None
    message = (
        f"No label has matched a prediction since {moment(last)}, while about {expected:,.0f} were expected; "
        "error rates and their gaps are not being watched."
    )
    return Facts(message, evidence={"since": iso(last), "count": 0, "total": round(expected)})


def _patience(flowed: int, longest_pause: int, delay: int) -> int:
    """Labels that come in batches, or in office hours, pause for at most about twice their mean delay."""
    pause = 4 * delay
    if flowed >= max(4 * longest_pause, 6 * HOUR):
        pause = min(pause, 3 * DAY) if flowed <= WEEK else 0  # a week has shown its own pauses
    return max(2 * longest_pause, HOUR, pause)


def _never_started(look: Look) -> Facts | None:
    expected = look.config.labels.expected_delay
    due = _predictions(look, look.time - expected - _MEMORY, look.time - expected - max(expected // 10, HOUR))
    if not look.expects_labels or due * look.config.labels.sample < EXPECTED:
        return None
    message = (
        f"No label has come, although {due:,} predictions are older than `labels.expected_delay` "
        f"({spell(expected)}); error rates and their gaps are not being watched."
    )
    return Facts(message, evidence={"since": iso(look.began + expected), "count": 0, "total": due})


def _predictions(look: Look, start: int, end: int) -> int:
    spans = look.between(start, floor_to(end, look.grain(end)))
    return int(spans["decisions"][0, 0].sum()) if len(spans) else 0


def _slowed(look: Look, finding: Finding | None) -> Facts | None:
    """The latest days' predictions against earlier ones at the same age. What lasts becomes usual."""
    today = floor_to(look.time, DAY)
    run = Run(DAY, max(today - _USUAL, 0), today)
    delays = by_class(look.tallies.buckets("delays", ALL_VERSIONS, run)[:, 0]).sum(axis=1)
    delays = delays[delays.any(axis=1)]
    age = age_with(delays[: max(len(delays) - 7, (len(delays) + 1) // 2)].sum(axis=0), 0.8)
    end = max(floor_to(look.time - age, DAY), 0)
    if end <= look.began:
        return finding.facts if finding else None
    run, classes = Run(DAY, max(end - _USUAL, 0), end), cohort_classes(look.config)
    made, cohorts = (look.tallies.buckets(name, ALL_VERSIONS, run)[:, 0] for name in ("decisions", "cohorts"))
    labels = cohorts.reshape(len(made), DELAY_BINS + 1, classes, classes)[:, : DELAY_BOUNDS.index(age) + 1]
    # Of the decision that has the most, or a fall in approvals would look like a fall in labels.
    decision = int(labels.sum(axis=(0, 1, 2)).argmax())
    labelled = labels[..., decision].sum(axis=(1, 2))
    made = made[:, decision] if classes > 1 else made.sum(axis=1)
    starts, labelled, made = (each[made > 0] for each in (np.arange(run.start, end, DAY), labelled, made))
    days = 1 + int((made[::-1].cumsum() * ratio(labelled.sum(), made.sum()) < 2 * EXPECTED).sum())
    if len(made) < 4 * days:
        return finding.facts if finding else None
    tolerance, usual = look.config.findings.coverage, float(ratio(labelled[:-days].sum(), made[:-days].sum()))
    count, total = int(labelled[-days:].sum()), int(made[-days:].sum())
    if finding:
        return None if count and count >= (1 - tolerance / 2) * usual * total else finding.facts
    worst = ratio(*(np.convolve(each[:-days], np.ones(days), "valid") for each in (labelled, made))).min()
    factor = look.dispersions["outcomes"]
    if not wilson(count / factor, total / factor, 4.5)[2] < min(
        (1 - tolerance) * usual, (1 - tolerance / 2) * worst
    ):
        return None
    share, lower, upper = map(float, wilson(count / factor, total / factor))
    message = (
        f"Labels are slower or fewer: {percent(share)} ({count:,} of {total:,}; 95% interval "
        f"{percent(lower)} to {percent(upper)}) of the predictions made since {moment(int(starts[-days]))} "
        f"had one within {spell(age)}, against {percent(usual)} before."
    )
    evidence = {
        "value": share,
        "lower": lower,
        "upper": upper,
        "count": count,
        "total": total,
        "other_rate": usual,
    }
    return Facts(message, evidence=evidence | {"since": iso(int(starts[-days]))})
