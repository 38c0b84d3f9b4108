"""From evidence over many spans to claims: the one place that spends the budget of false findings.

A finding opens when some span shows both that

- the difference is too surprising for chance, at a level that shares the kind's budget out over its slices,
  its subjects, and all the spans of that length that a year holds; and
- the effect lies beyond its tolerance by `SURE` standard errors.

It closes when a span that began after it opened has the effect within tolerance, and `FIXED` standard
errors below the least that it has been shown to be.
No data proves nothing, so silence never closes a finding.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from monitor.arrays import Floats, Mask
from monitor.findings.evidence import SURE, Effect, Evidence
from monitor.findings.finding import Claim, Clears, Facts, Finding, Holds, Key
from monitor.findings.kinds import KINDS
from monitor.findings.look import Look, Spans
from monitor.stats.intervals import Z95
from monitor.tally.slices import Slice
from monitor.times import MINUTE, YEAR, iso, moment

# A span of some length gives about this many independent chances of a false finding each time that it passes,
# counting the overlapping spans near its length. Set by the false-finding benchmark.
CHANCES = 24
# Intersections are many, and seldom fail before their groups do. They share this part of a budget.
INTERSECTIONS = 0.25
# A version's own findings repeat most of the chances that `all` takes.
VERSIONS = 0.1
# Trouble in half of a group shows √2 times as strongly there. With less, the whole group is named.
NARROWER = 0.85
# Every span of every look is a chance to close by mistake.
FIXED = 4.5


@dataclass(frozen=True)
class Spot:
    """The span, slice and subject with the strongest evidence for a finding."""

    look: Look
    spans: Spans
    at: tuple[int, int, int]
    slice: Slice
    subject: str
    effect: Effect

    def pick(self, values: Floats | float) -> float:
        return float(np.broadcast_to(values, self.effect.size.shape)[self.at])

    @property
    def at_least(self) -> float:
        """The lower end of the 95% interval of the effect's magnitude."""
        return abs(self.pick(self.effect.size)) - Z95 * self.pick(self.effect.inward)

    @property
    def start(self) -> int:
        return max(int(self.spans.starts[self.at[0]]), self.look.began)

    @property
    def since(self) -> str:
        """For a sentence; empty where the rows have no times."""
        return "" if self.look.is_timeless else f" since {moment(self.start)}"

    @property
    def who(self) -> str:
        return (
            f"{self.slice} under version {self.look.version.name}" if self.look.version else str(self.slice)
        )

    def facts(self, message: str, *, page: bool, **evidence: object) -> Facts:
        served = not (self.look.version and self.look.version.is_shadow)
        return Facts(message, "page" if page and served else "ticket", {**evidence, "since": iso(self.start)})


def needed_surprise(look: Look, spans: Spans, kind: str, evidence: Evidence, portion: float = 1.0) -> Floats:
    """[span, slice, 1]"""
    judged = np.asarray(~np.isnan(evidence.surprise).all(axis=0))
    crossed = spans.slices.depth[: len(judged)] > 1
    tests = np.where(
        crossed, judged[crossed].sum() / INTERSECTIONS, judged[~crossed].sum() / (1 - INTERSECTIONS)
    )
    budget = (
        look.config.findings.false_per_year * KINDS[kind].share * portion * (VERSIONS if look.version else 1)
    )
    chances = CHANCES * YEAR / np.maximum(spans.ends - spans.starts, 5 * MINUTE)
    risk = budget / (evidence.sides * chances[:, None] * np.maximum(tests, 1))
    return np.asarray(-scipy.special.ndtri(np.minimum(risk, 1e-3)))[..., None]


def scan(
    look: Look,
    spans: Spans,
    kind: str,
    subjects: Sequence[str],
    evidence: Evidence,
    describe: Callable[[Spot], Facts],
    *,
    explains: Callable[[Slice, Slice], bool] = Slice.overlaps,
    known: Mask | bool = False,
    portion: float = 1.0,
) -> Iterator[Claim]:
    """`known` marks differences that are known to exist, where surprise is no protection against chance.

    `portion` is this scan's part of the kind's budget, where several detectors raise the kind.
    """
    ours = {key: each for key, each in look.open.items() if key.kind == kind}
    if not ours and not (evidence.surprise > SURE).any():
        return
    needed = needed_surprise(look, spans, kind, evidence, portion)
    holds = evidence.surprise > needed
    if not ours and not holds.any():
        return
    effect = evidence.effect()
    holds &= np.abs(effect.size) - effect.limit - effect.slack > np.where(known, needed, SURE) * effect.inward
    # Where the population has the stronger evidence and seems as far out, the trouble is not just a group's.
    beyond = np.abs(effect.size) > effect.limit + effect.slack
    everywhere = holds & (evidence.surprise[:, :1] > evidence.surprise) & beyond[:, :1]
    holds[:, 0] |= everywhere.any(axis=1)
    slices = spans.slices
    for key, finding in ours.items():
        position = slices.position.get(key.slice, len(slices))
        if key.subject not in subjects or position >= holds.shape[1]:
            yield Clears(key, "it is no longer judged")
        elif _fixed(finding, spans, effect, (slice(None), position, subjects.index(key.subject))):
            yield Clears(key, "it is back within tolerance")
    for position, column in zip(*np.nonzero(holds.any(axis=0)), strict=True):
        key = Key(look.version_name, kind, slices.slices[position], subjects[column])
        spent = [
            time
            for other, time in look.closed.get((kind, key.subject), ())
            if other.slice == key.slice or explains(other.slice, key.slice)
        ]
        usable = holds[:, position, column] & (spans.starts >= max(spent, default=0))
        if usable.any():
            at = (
                int(np.where(usable, evidence.surprise[:, position, column], 0).argmax()),
                int(position),
                int(column),
            )
            spot = Spot(look, spans, at, key.slice, key.subject, effect)
            least = (np.abs(effect.size) - SURE * effect.inward)[usable, position, column].max()
            level, latest = float(np.sign(effect.size[at]) * least), int(spans.starts[usable].max())
            strength = float(evidence.surprise[at]) * NARROWER ** len(key.slice.attributes)
            yield Holds(key, partial(describe, spot), latest, strength, level, explains)


def _fixed(finding: Finding, spans: Spans, effect: Effect, at: tuple[slice, int, int]) -> bool:
    size, inward, outward, limit, slack = (
        np.broadcast_to(values, effect.size.shape)[at]
        for values in (effect.size, effect.inward, effect.outward, effect.limit, effect.slack)
    )
    onward = size * np.sign(finding.level)
    error = np.where(onward >= 0, outward, inward)
    proven = np.maximum(abs(finding.level), limit) - onward - slack > FIXED * error
    return bool(((spans.starts >= finding.opened) & (onward <= limit) & proven).any())


def rule(look: Look, kind: str, holding: dict[tuple[Slice, str], Facts]) -> Iterator[Claim]:
    """Claims for findings that need no test: these hold, and the detector's others have ended."""
    for (slice_, subject), facts in holding.items():
        yield Holds(
            Key(look.version_name, kind, slice_, subject), partial(lambda facts: facts, facts), look.time
        )
    for key in look.open:
        if key.kind == kind and (key.slice, key.subject) not in holding:
            yield Clears(key, "it no longer holds")
