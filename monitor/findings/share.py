"""For the detectors that judge a share of the latest events, with nothing to compare it to."""

from collections.abc import Iterable, Sequence

from monitor.findings.evidence import SURE
from monitor.findings.finding import Facts, Key
from monitor.findings.look import Look
from monitor.findings.wording import percent
from monitor.stats.intervals import wilson
from monitor.times import iso, moment

# A few strays are no pattern, whatever their share.
LEAST = 20


class LatestShare:
    def __init__(self, counts: Iterable[Sequence[int]], until: int, enough: int) -> None:
        """From (time, events, bad ones) latest first: those that add up to `enough` events."""
        self.since = self.total = self.bad = 0
        for when, events, bad in counts:
            if self.total >= enough:
                break
            if when <= until:
                self.since, self.total, self.bad = when, self.total + events, self.bad + bad
        self.bad = min(self.bad, self.total)

    def facts(self, look: Look, key: Key, whole: str, problem: str, advice: str) -> Facts | None:
        """None while the share is not surely above the tolerance, or once it is surely below it again."""
        tolerance, open_now = look.config.findings.quality, look.open.get(key)
        _, surely_above, surely_below = wilson(self.bad, self.total, SURE)
        if open_now and not (surely_below < tolerance or (self.total >= 100 and not self.bad)):
            return open_now.facts
        if not surely_above > tolerance or self.bad < LEAST:
            return None
        share, lower, upper = map(float, wilson(self.bad, self.total))
        since = "" if look.is_timeless else f" since {moment(self.since)}"
        message = (
            f"{percent(share)} of {whole} ({self.bad:,} of {self.total:,}; 95% interval {percent(lower)} to "
            f"{percent(upper)}) {problem}{since}; {advice}."
        )
        evidence = {"value": share, "lower": lower, "upper": upper, "tolerance": tolerance}
        return Facts(
            message, evidence=evidence | {"since": iso(self.since), "count": self.bad, "total": self.total}
        )
