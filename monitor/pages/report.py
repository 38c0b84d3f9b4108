"""A report's facts: what happened to one model over a span, from its tallies and its journal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from monitor.catalogue import Samples
from monitor.engine.model import Model
from monitor.findings.criteria import judged_rates
from monitor.ledger.versions import ALL
from monitor.pages import render, steps
from monitor.pages.blocks import Column, Section, Table
from monitor.pages.capture import page_samples, view_of
from monitor.pages.catalogue import sections
from monitor.pages.definitions import definitions
from monitor.pages.figures import Figures
from monitor.pages.findings import Told, alarms, open_during, time_of
from monitor.pages.periods import Period, Watch
from monitor.pages.status import State, counted
from monitor.pages.view import View
from monitor.stats import drift
from monitor.stats.catalogue import statistics
from monitor.stats.versions import compare
from monitor.tally.sheet import Pace
from monitor.times import DAY, SECOND, iso, moment

ROOM = (500, 100)
# Stands for a column that an audit was not given, so that one called `prediction` is not read by chance.
NO_COLUMN = "no such column"
_AUDITED = {
    "task",
    "classes",
    "fields",
    "positive",
    "favourable",
    "threshold",
    "high_score",
    "groups",
    "features",
    "fairness",
}
_JOURNAL = [Column("time", "When"), Column("what", "What")]


class Part(Struct):
    """Figures under one config and one reference."""

    title: str
    sections: list[Section]
    definitions: dict[str, str]
    config: list[str]


class Report(Struct):
    title: str
    state: State
    headline: str
    about: str
    timed: bool
    problems: list[str]
    findings: list[Told]
    unjudged: list[Told]
    parts: list[Part]
    journal: Table | None = None

    def html(self) -> bytes:
        return render.html("report", self, release=version("gapwatch"))


def of_audit(view: View, title: str, warnings: Sequence[str]) -> Report:
    about = f"An audit of {counted(int(view.sizes[0]), 'row')}."
    config = view.config.model_dump(mode="json", include=_AUDITED, exclude_none=True)
    config["fields"] = {role: it for role, it in config["fields"].items() if role != "id" and it != NO_COLUMN}
    part = _part("", replace(view, room=ROOM), 0, config)
    report = _report(title, about, list(view.findings), [part], [], timed=False)
    report.problems += warnings
    return report


def of_replay(model: Model, min_count: int, source: str, warnings: Sequence[str], *, timed: bool) -> Report:
    about = f"A replay of {source}." + (
        "" if timed else " The rows have no times, and are taken as a second apart."
    )
    whole = Period(0, model.now + 1, model)
    report = of_span([whole], 0, whole.end, min_count, about, totals=list(model.health()))
    report.problems += warnings
    return report


def of_span(
    periods: Sequence[Period],
    start: int,
    end: int,
    min_count: int,
    about: str,
    totals: Sequence[Samples] = (),
    watch: Watch | None = None,
) -> Report:
    """`start` and `end` are midnights, or lie beyond the data. `totals` are figures since the first event."""
    latest = periods[-1].model
    entries = list(latest.journal.entries())
    for cause, since in watch.outages.items() if watch else ():
        until = iso(watch.at if watch else since)
        entries.append({"time": iso(since), "what": "outage", "message": cause, "until": until})
    kept_from = max(latest.tallies.levels.floors(Pace.DAYS)[DAY], 0)
    first, last = max(start, kept_from, latest.tallies.state.earliest), min(end, latest.now + 1)
    spans = [(max(first, it.start), min(last, it.end), it.model) for it in periods]
    spans = [span for span in spans if span[0] < span[1]]
    problems, parts, rows = list(_outages(entries, start, end)), [], 0
    if kept_from > max(start, latest.tallies.state.earliest):
        problems.append(f"Nothing from before {moment(kept_from)} is kept; see `history` in the config.")
    elif start and spans and first - start >= DAY:
        problems.append(f"Monitoring began at {moment(first)}.")
    if spans and end - last > DAY:
        problems.append(f"The state reaches only to {moment(last)}.")
    for begins, ends, model in spans:
        view = _view(
            model, begins, ends, open_during(entries, begins, ends + SECOND * bool(totals)), min_count, totals
        )
        title = f"{_day(begins)} to {_day(ends - 1)}" if len(spans) > 1 else ""
        parts.append(_part(title, view, min_count, _stated(model.state.config)))
        rows += int(model.window("span", model.tallies.levels.cover(begins, ends, DAY))["decisions"][0].sum())
    if rows:
        count = counted(rows, "prediction") if rows >= min_count else "A few predictions"
        about += f" {count}, from {moment(first)} to {moment(last - 1)}."
    else:
        problems.append("There are no predictions in this span.")
    # The last look of a file comes just after its last event.
    findings = open_during(entries, start, end + SECOND * bool(totals))
    findings = [each for each in findings if each.is_alarm or _lasted(each, first, last)]
    report = _report(latest.name, about, findings, parts, problems, timed=True)
    report.journal = Table(_JOURNAL, list(_changes(entries, start, end)), title="")
    return report


def _part(title: str, view: View, min_count: int, config: Mapping[str, Any]) -> Part:
    shown = sections(view)
    return Part(title, shown, definitions(view.config, min_count, [it.id for it in shown]), _lines(config))


def _report(
    title: str, about: str, findings: list[Told], parts: list[Part], problems: list[str], *, timed: bool
) -> Report:
    raised, unjudged = alarms(findings), [each for each in findings if not each.is_alarm]
    state: State = "waiting"
    if raised:
        state, headline = "findings", counted(len(raised), "finding")
    elif problems:
        headline = "No findings, but the span was not fully watched"
    elif any(each.blinds for each in unjudged):
        headline = "No findings, but not every criterion could be judged"
    else:
        state, headline = "ok", "No findings"
    return Report(title, state, headline, about, timed, problems, raised, unjudged, parts)


def _lasted(finding: Told, start: int, end: int) -> bool:
    """Every group is too small to judge at first. That matters if it went on for a quarter of the span."""
    if finding.closed is None:
        return True
    return min(time_of(finding.closed), end) - max(time_of(finding.opened), start) > (end - start) / 4


def _view(
    model: Model, start: int, end: int, findings: list[Told], min_count: int, totals: Sequence[Samples]
) -> View:
    runs, versions = model.tallies.levels.cover(start, end, DAY), model.codebook.versions
    windows = {
        it: model.window("span", runs, it, min_count) for it in (ALL, *(it.name for it in versions.live))
    }
    window, rates = windows[ALL], judged_rates(model.config)
    figures = Figures([*totals, *statistics(window), *page_samples(window, findings)])
    for each in (it for it in versions.live if windows[it.name].has_rows):
        figures.add(statistics(windows[each.name]))
        if (before := versions.before(each)) and rates:
            figures.add(compare(windows[each.name], windows[before.name], rates))
    if window.reference["decisions"][0].sum() >= min_count:
        figures.add(drift.reference_samples(window.reference, model.name))
    return replace(
        view_of(model, window, figures, findings, end - 1),
        room=ROOM,
        steps=steps.over_time(model, start, end, min_count),
        cohorts=steps.cohorts(model, start, end, min_count),
    )


def _outages(entries: Sequence[Mapping[str, Any]], start: int, end: int) -> Iterator[str]:
    for entry in entries:
        if entry["time"] < iso(end) and entry.get("until", entry["time"]) >= iso(start):
            if entry["what"] == "outage":
                first, last = render.moment(entry["time"]), render.moment(entry["until"])
                yield f"{entry['message']} from {first} to {last}."
            elif entry["what"] == "records_lost":
                yield f"Records were lost unread at {render.moment(entry['time'])}. {entry['message']}."


def _changes(entries: Sequence[Mapping[str, Any]], start: int, end: int) -> Iterator[dict[str, str]]:
    for entry in entries:
        if not iso(start) <= entry["time"] < iso(end):
            continue
        if entry["what"] == "reference":
            what = f"New reference: {entry['source']}, {counted(entry['rows'], 'row')}."
        elif entry["what"] == "config":
            stated = "; ".join(_lines(_stated(entry["changed"]), flow=True))
            what = f"The config changed: {', '.join(entry['changed'])}." + f" Now: {stated}" * bool(stated)
        elif entry["what"] == "acceptance":
            gap = f"{entry['attribute']}={entry['group']} up to {100 * entry['tolerance']:g} points"
            state = "Accepted" if entry["state"] == "accepted" else "No longer accepted"
            what = f"{state}: a gap of {gap}, until {entry['expires']}. Reason: {entry['reason']}"
        elif entry["what"] in ("outage", "records_lost"):
            what = "A gap in monitoring. " + "".join(_outages([entry], start, end))
        else:
            continue
        at_start = entry["time"] == iso(0)
        yield {"time": "At the start" if at_start else render.moment(entry["time"]), "what": what}


def _stated(config: Mapping[str, Any]) -> dict[str, Any]:
    """Without how events arrive or where files lie, which may name hosts and accounts."""
    stated = {key: value for key, value in config.items() if key not in ("format", "topics")}
    if path := stated.get("reference", {}).get("path"):
        stated["reference"] = {"path": Path(path).name}
    return stated


def _lines(config: Mapping[str, Any], *, flow: bool | None = None) -> list[str]:
    if not (config := _filled(config)):
        return []
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=flow, allow_unicode=True, width=10**6)
    return text.splitlines()


def _filled(config: Mapping[str, Any], parent: str = "") -> dict[str, Any]:
    """Without what is empty, except an attribute that has no settings."""
    inner = {key: _filled(it, key) if isinstance(it, dict) else it for key, it in config.items()}
    return {key: it for key, it in inner.items() if it not in (None, {}, []) or parent == "groups"}


def _day(time: int) -> str:
    return iso(time)[:10]
