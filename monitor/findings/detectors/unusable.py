"""`data_quality` that needs no comparison: rejected events, and features that the reference lacks."""

from collections.abc import Iterator

from monitor.findings.evidence import SURE
from monitor.findings.finding import Claim, Facts, Key
from monitor.findings.look import Look
from monitor.findings.scan import rule
from monitor.findings.wording import percent
from monitor.stats.drift import column_sheets
from monitor.stats.intervals import wilson
from monitor.tally.slices import Slice
from monitor.times import HOUR, iso, moment

# Rejections are judged on at least this many of the latest events, if the last day had as many.
ENOUGH = 1000


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(HOUR // 4):
        return
    holding = {
        (Slice(), stream): facts for stream in look.intake.recent if (facts := _rejected(look, stream))
    }
    for sheet in column_sheets(look.spans):
        if sheet.width == 2:
            message = f"The feature {sheet.column} has no value in the reference, so its drift is unknown."
            holding[Slice(), str(sheet.column)] = Facts(message)
    yield from rule(look, "data_quality", holding)


def _rejected(look: Look, stream: str) -> Facts | None:
    read = rejected = since = 0
    for when, more, more_rejected in reversed(look.intake.recent[stream]):
        if when <= look.time and read < ENOUGH:
            since, read, rejected = when, read + more, rejected + more_rejected
    open_now = look.open.get(Key(look.version_name, "data_quality", Slice(), stream))
    tolerance = look.config.findings.quality
    _, surely_above, surely_below = wilson(min(rejected, read), read, SURE)
    if open_now and not surely_below < tolerance:
        return open_now.facts
    if not surely_above > tolerance:
        return None
    share, lower, upper = map(float, wilson(min(rejected, read), read))
    reasons = {
        key.split("/")[1]: count for key, count in look.intake.rejected.items() if key.startswith(stream)
    }
    message = (
        f"{percent(share)} of the {stream} ({rejected:,} of {read:,}; 95% interval {percent(lower)} to "
        f"{percent(upper)}) were rejected since {moment(since)}; the commonest reason so far is "
        f"{max(reasons, key=lambda reason: reasons[reason])}."
    )
    evidence = {"value": share, "lower": lower, "upper": upper, "tolerance": tolerance, "since": iso(since)}
    return Facts(message, evidence=evidence | {"count": rejected, "total": read})
