"""A finding, and the claims by which detectors open and close one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from monitor.tally.slices import Slice

Severity = Literal["page", "ticket", "info"]


class Key(NamedTuple):
    version: str
    kind: str
    slice: Slice
    subject: str


class Facts(msgspec.Struct):
    """What a person is told."""

    message: str
    severity: Severity = "ticket"
    evidence: dict[str, Any] = {}


class Finding(msgspec.Struct):
    key: Key
    detector: str
    opened: int
    facts: Facts
    # The least that the evidence said the effect was, with its sign. Falling well below it is a fix.
    level: float = 0.0
    strength: float = 0.0
    generation: int = 0  # of the reference
    # When its facts were last reconsidered, and its level then.
    revisited: int = 0
    level_told: float = 0.0
    since: int = 0  # where the evidence that opened it began
    # The finding that is the notification for this one, and when that one closed.
    follows: Key | None = None
    alone_since: int | None = None

    @property
    def severity(self) -> Severity:
        return "info" if self.follows else self.facts.severity


@dataclass(frozen=True)
class Holds:
    """The evidence supports this finding. Facts are worked out only if they are needed."""

    key: Key
    facts: Callable[[], Facts]
    shown_since: int  # the start of the shortest span that shows it
    strength: float = 0.0
    level: float = 0.0
    # Whether one slice's finding explains another's for the same subject, so that only one opens.
    explains: Callable[[Slice, Slice], bool] = field(default=lambda ours, theirs: False)


@dataclass(frozen=True)
class Clears:
    key: Key
    reason: str


Claim = Holds | Clears


def nested(ours: Slice, theirs: Slice) -> bool:
    return ours.contains(theirs) or theirs.contains(ours)
