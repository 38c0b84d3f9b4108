"""The open findings: takes the detectors' claims, notifies once per cause, and journals each change."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from monitor.catalogue import METRICS, Samples, declare
from monitor.findings.catalogue import DETECTORS
from monitor.findings.criteria import in_force
from monitor.findings.finding import Clears, Finding, Holds, Key, nested
from monitor.findings.kinds import KINDS
from monitor.findings.look import Look
from monitor.ledger.versions import ALL, Version
from monitor.state.journal import Journal
from monitor.tally.tallies import ALL_VERSIONS
from monitor.times import DAY, HOUR, SECOND, YEAR, floor_to, iso

_LABELS = ("model", "version", "attribute", "group", "kind", "subject")
FINDING = declare("finding", "1 while the finding is open.", *_LABELS)
FINDING_INFO = declare(
    "finding_info",
    "An open finding's message and severity: page, ticket, or info where another notifies for it.",
    *_LABELS,
    "severity",
    "message",
)
FINDING_OPENED = declare(
    "finding_opened_timestamp_seconds", "When the finding opened, in event time.", *_LABELS
)
OPEN_FINDINGS = declare("open_findings", "Open findings of each kind.", "model", "kind")

# Findings about the same people are taken to have one cause if their evidence began within this time.
INCIDENT = DAY
# An open finding is told afresh when its effect is shown to be this many times as large.
GROWN = 1.2
_SEVERITY = {"info": 0, "ticket": 1, "page": 2}
_GAPS = {"fairness_gap", "review_gap", "estimated_fairness_gap"}
_RANK = {kind: rank for rank, kind in enumerate(KINDS)}


class BookState(msgspec.Struct):
    open: list[Finding] = []
    closed: list[tuple[Key, int]] = []
    measured: dict[str, list[tuple[dict[str, str], float]]] = {}
    accepted: list[str] = []
    dispersions: dict[str, float] = {}
    labels_lack: dict[str, tuple[int, int]] = {}


class Book:
    def __init__(self, state: BookState, model: str, journal: Journal) -> None:
        self.state = state
        self._model = model
        self._journal = journal

    def judge(self, look: Look, generation: int) -> None:
        self._note_acceptances(look)
        versions = self._serving_versions(look)
        self.end_outdated(look.time, generation, {ALL, *(version.name for version, _ in versions)})
        closed: dict[tuple[str, str], list[tuple[Key, int]]] = {}
        for key, time in self.state.closed:
            closed.setdefault((key.kind, key.subject), []).append((key, time))
        if look.first_in(HOUR):
            self.state.dispersions = {
                sheet: look.estimate_dispersion(sheet) for sheet in ("decisions", "outcomes")
            }
        look.closed, look.measured, look.dispersions = closed, self.state.measured, self.state.dispersions
        look.findings = self.state.open
        claims: list[tuple[str, Holds]] = []
        for view in (
            look,
            *(replace(look, version=version, predecessor=before) for version, before in versions),
        ):
            for name, detector in DETECTORS.items():
                if look.config.task in detector.tasks and (view.version is None or detector.by_version):
                    ours = (each for each in self.state.open if each.detector == name)
                    view.open = {each.key: each for each in ours if each.key.version == view.version_name}
                    claims += [
                        (name, claim) for claim in self._after_clearing(view, list(detector.detect(view)))
                    ]
        claims.sort(key=lambda each: (_RANK[each[1].key.kind], -each[1].strength))
        for name, claim in claims:
            self._take(name, claim, look.time, generation)

    def end_outdated(self, time: int, generation: int, versions: set[str] | None = None) -> None:
        for finding in list(self.state.open):
            if versions is not None and finding.key.version not in versions:
                self._close(finding, time, "its version was retired")
            elif KINDS[finding.key.kind].against_reference and finding.generation != generation:
                self._close(finding, time, "the reference was replaced")

    def samples(self) -> Iterator[Samples]:
        labels, findings = {"model": self._model}, sorted(self.state.open, key=lambda each: each.key)
        rows = [_labels(each.key) for each in findings]
        yield Samples(FINDING, [1] * len(rows), labels, rows)
        told = [
            row | {"severity": each.severity, "message": each.facts.message}
            for row, each in zip(rows, findings, strict=True)
        ]
        yield Samples(FINDING_INFO, [1] * len(rows), labels, told)
        yield Samples(FINDING_OPENED, [each.opened / SECOND for each in findings], labels, rows)
        counts = [sum(each.key.kind == kind for each in findings) for kind in KINDS]
        yield Samples(OPEN_FINDINGS, counts, labels, [{"kind": kind} for kind in KINDS])
        for name, values in self.state.measured.items():
            yield Samples(METRICS[name], [value for _, value in values], labels, [row for row, _ in values])

    def _after_clearing(self, look: Look, claims: list[Holds | Clears]) -> list[Holds]:
        """Close what has cleared. Long spans still remember it, so what it explained must not open now."""
        cleared = {claim.key: claim.reason for claim in claims if isinstance(claim, Clears)}
        for key, reason in cleared.items():
            self._close(look.open[key], look.time, reason)
        return [
            claim
            for claim in claims
            if isinstance(claim, Holds)
            and not any(key == claim.key or _explained(claim, key) for key in cleared)
        ]

    def _take(self, detector: str, claim: Holds, time: int, generation: int) -> None:
        if same := next((each for each in self.state.open if each.key == claim.key), None):
            self._revisit(same, claim, time)
            return
        rivals = [each for each in self.state.open if _explained(claim, each.key)]
        # Only a wider slice with stronger evidence replaces a finding: the trouble was never just there.
        if not all(
            claim.key.slice.contains(each.key.slice) and claim.strength > each.strength for each in rivals
        ):
            return
        for rival in rivals:
            self._close(rival, time, f"it is part of the finding for {claim.key.slice}", spent=False)
        finding = Finding(
            claim.key,
            detector,
            time,
            claim.facts(),
            claim.level,
            claim.strength,
            generation,
            time,
            claim.level,
        )
        finding.since = claim.shown_since
        finding.follows = self._leader(finding)
        self.state.open.append(finding)
        self._note(finding, time, "opened")

    def _revisit(self, finding: Finding, claim: Holds, time: int) -> None:
        """An open finding may have grown, or outlived the finding that was its notification."""
        severity = finding.severity
        finding.strength = claim.strength
        if not KINDS[finding.key.kind].notifies:
            finding.facts = claim.facts()
        if claim.level * finding.level > finding.level**2:
            finding.level = claim.level
        grown = abs(finding.level) > GROWN * abs(finding.level_told)
        if grown or (finding.facts.severity == "ticket" and time // HOUR != finding.revisited // HOUR):
            facts, was = claim.facts(), finding.facts
            finding.revisited, finding.level_told = time, finding.level if grown else finding.level_told
            if _SEVERITY[facts.severity] + grown > _SEVERITY[was.severity]:
                finding.facts = facts
            if finding.facts.severity != was.severity and finding.follows:
                finding.follows = self._leader(finding)
            elif finding.facts.severity != was.severity and self._leader(finding):
                finding.facts.severity = was.severity  # someone has been woken for this already
        if finding.alone_since is not None and claim.shown_since >= finding.alone_since:
            finding.follows, finding.alone_since = self._leader(finding), None
        if finding.severity != severity:
            self._note(finding, time, "escalated")

    def _leader(self, finding: Finding) -> Key | None:
        return next((each.key for each in self.state.open if _leads(each, finding)), None)

    def _close(self, finding: Finding, time: int, reason: str, *, spent: bool = True) -> None:
        self.state.open.remove(finding)
        for follower in (each for each in self.state.open if each.follows == finding.key):
            follower.alone_since = time
        if spent and finding.strength:
            kept = [
                (key, when) for key, when in self.state.closed if key != finding.key and when > time - YEAR
            ]
            self.state.closed = [*kept, (finding.key, time)]
        self._note(finding, time, "closed", reason=reason)

    def _note(self, finding: Finding, time: int, state: str, **more: str) -> None:
        self._journal.note(
            time,
            "finding",
            state=state,
            model=self._model,
            **_labels(finding.key),
            severity=finding.severity,
            message=finding.facts.message,
            opened=iso(finding.opened),
            follows=finding.follows and _labels(finding.follows),
            **more,
            evidence=finding.facts.evidence,
        )

    def _note_acceptances(self, look: Look) -> None:
        now = [gap.model_dump_json() for gap in in_force(look.config, look.time)]
        for state, gaps, others in (
            ("accepted", now, self.state.accepted),
            ("ended", self.state.accepted, now),
        ):
            for gap in (gap for gap in gaps if gap not in others):
                self._journal.note(look.time, "acceptance", state=state, **msgspec.json.decode(gap))
        self.state.accepted = now

    def _serving_versions(self, look: Look) -> list[tuple[Version, Version | None]]:
        """Where there is more than one: those not retired, each with the one before it.

        A version is retired once others have served for a day without it.
        """
        versions = [version for version in look.codebook.versions.live if version.first < look.time]
        if len(versions) < 2:
            return []
        start = max(floor_to(look.time, HOUR) - DAY, 0)
        served = {
            shelf: look.tallies.spans("decisions", shelf, [start], look.end)[0, 0].any()
            for shelf in (ALL_VERSIONS, *(version.shelf for version in versions))
        }
        judged = {each.key.version for each in self.state.open}
        return [
            (version, look.codebook.versions.before(version))
            for version in versions
            if served[version.shelf] or (not served[ALL_VERSIONS] and version.name in judged)
        ]


def _labels(key: Key) -> dict[str, str]:
    slice_ = key.slice
    return {
        "version": key.version,
        "kind": key.kind,
        "attribute": slice_.attribute,
        "group": slice_.group,
        "subject": key.subject,
    }


def _explained(claim: Holds, other: Key) -> bool:
    key = claim.key
    same_matter = (other.version, other.kind, other.subject) == (key.version, key.kind, key.subject)
    return same_matter and claim.explains(other.slice, key.slice)


def _leads(leader: Finding, finding: Finding) -> bool:
    """Whether `leader` is the notification for `finding`."""
    ours, theirs = finding.key, leader.key
    if leader is finding or leader.follows or not KINDS[ours.kind].notifies:
        return False
    if KINDS[ours.kind].about_model != KINDS[theirs.kind].about_model:
        return False
    # That people are treated unequally is news, whatever else is known.
    outranked = ours.kind in _GAPS and _RANK[theirs.kind] > _RANK[ours.kind]
    if outranked or _SEVERITY[leader.severity] < _SEVERITY[finding.facts.severity]:
        return False
    new_gap = ours.kind == "fairness_gap" and finding.facts.evidence.get("novelty") == "new"
    if ours[2:] == theirs[2:] and not new_gap:
        return True  # the same matter, in another version or seen another way
    siblings = (ours.subject, ours.slice.attribute) == (theirs.subject, theirs.slice.attribute)
    together = finding.since - INCIDENT <= leader.opened <= finding.opened + INCIDENT
    # A new gap's evidence may reach back to an older finding without being part of it.
    together &= (
        not new_gap
        or leader.opened >= finding.opened - INCIDENT
        or leader.facts.evidence.get("novelty") == "new"
    )
    return together and (siblings or nested(ours.slice, theirs.slice))
