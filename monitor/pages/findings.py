"""Findings as a page tells them, from a model's open ones or from its journal."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct, structs

from monitor.findings.book import BookState
from monitor.findings.finding import Key
from monitor.findings.kinds import KINDS
from monitor.findings.wording import rate_name
from monitor.tally.slices import Slice
from monitor.times import SECOND, iso

KEY = ("version", "kind", "attribute", "group", "subject")
_OF_RATES = ("fairness_gap", "estimated_fairness_gap", "review_gap", "concept_drift", "performance_drop")
# Subjects that the kind's name already says.
_UNSAID = ("", "all", "label", "features", "coverage")
_URGENCY = ("page", "ticket", "info")


class Told(Struct):
    model: str
    version: str
    kind: str
    attribute: str
    group: str
    subject: str
    severity: str
    message: str
    opened: str
    evidence: dict[str, Any]
    follows: tuple[str, ...] | None = None
    closed: str | None = None
    reason: str | None = None  # for closing
    followers: list["Told"] = []

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(getattr(self, name) for name in KEY)

    @property
    def who(self) -> str:
        if self.attribute == "all":
            return ""
        attributes = self.attribute.split(",")
        if len(attributes) == 1:
            return f"{self.attribute}={self.group}"
        escaped = re.findall(r"(?:\\.|[^,\\])+", self.group, re.DOTALL)
        groups = (re.sub(r"\\(.)", r"\1", group) for group in escaped)
        return str(Slice(tuple(attributes), tuple(groups)))

    @property
    def title(self) -> str:
        subject = rate_name(self.subject) if self.kind in _OF_RATES else self.subject
        parts = [
            self.kind.replace("_", " ").capitalize(),
            f" in {self.who}" * bool(self.who),
            f", version {self.version}" * (self.version != "all"),
            f": {subject}" * (subject not in (*_UNSAID, self.attribute)),
        ]
        return "".join(parts)

    @property
    def is_alarm(self) -> bool:
        """False where it only says that something cannot be judged."""
        notifies = self.kind not in KINDS or KINDS[self.kind].notifies
        return notifies and (self.severity != "info" or self.follows is not None)

    @property
    def blinds(self) -> bool:
        """Whether it says that a criterion cannot be judged for any group."""
        return (self.kind, self.attribute, self.closed) == ("insufficient_data", "all", None)

    @property
    def causes(self) -> list[str]:
        return [cause["text"] for cause in self.evidence.get("causes", ())]

    @property
    def sentence(self) -> str:
        """The message, for where the causes are listed apart."""
        return self.message.replace(f"; likely cause: {self.causes[0]}", "") if self.causes else self.message


def open_now(model: str, book: BookState) -> list[Told]:
    return [
        Told(
            model,
            *_spelt(each.key),
            each.severity,
            each.facts.message,
            iso(each.opened),
            dict(each.facts.evidence),
            each.follows and _spelt(each.follows),
        )
        for each in book.open
    ]


def open_during(entries: Iterable[Mapping[str, Any]], start: int, end: int) -> list[Told]:
    """Those of a journal that were open at some time from `start` until before `end`."""
    first, last = iso(start), iso(end)
    episodes: dict[tuple[str, ...], Told] = {}
    for entry in entries:
        if entry["what"] == "finding" and entry["opened"] < last:
            told = Told(
                **{
                    name: entry[name] for name in ("model", *KEY, "severity", "message", "opened", "evidence")
                },
                follows=entry["follows"] and tuple(entry["follows"][name] for name in KEY),
            )
            episode = (*told.key, told.opened)
            if entry["state"] == "closed":
                told = episodes.setdefault(episode, told)
                told.closed, told.reason = entry["time"], entry["reason"]
            elif entry["time"] < last:
                episodes[episode] = told
    return [told for told in episodes.values() if told.closed is None or told.closed >= first]


def alarms(findings: Iterable[Told]) -> list[Told]:
    """Each finding that notifies, with those under it that it notifies for. The most urgent come first."""
    findings = [structs.replace(each, followers=[]) for each in findings if each.is_alarm]
    leaders: dict[tuple[str, ...] | None, list[Told]] = {}
    for each in findings:
        if not each.follows:
            leaders.setdefault(each.key, []).append(each)
    shown: list[Told] = []
    for each in findings:
        # A follower that has outlived its leader must not hide under a closed finding.
        outlasting = (it for it in leaders.get(each.follows, ()) if _outlasts(it, each))
        leader = next(outlasting, None)
        (leader.followers if leader else shown).append(each)
    return sorted(shown, key=urgency)


def urgency(finding: Told) -> tuple[bool, int, str]:
    return finding.closed is not None, _URGENCY.index(finding.severity), finding.opened


def time_of(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp() * SECOND)


def _outlasts(leader: Told, follower: Told) -> bool:
    return leader.closed is None or (follower.closed is not None and follower.opened <= leader.closed)


def _spelt(key: Key) -> tuple[str, str, str, str, str]:
    return key.version, key.kind, key.slice.attribute, key.slice.group, key.subject
