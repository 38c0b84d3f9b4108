"""The status page's facts: a verdict on the monitor and its models, and then one model in detail."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from msgspec import Struct

from monitor.catalogue import Samples
from monitor.decode.events import REASONS
from monitor.engine.model import Model
from monitor.pages.blocks import Section
from monitor.pages.capture import page_samples, view_of
from monitor.pages.catalogue import sections
from monitor.pages.cluster import Cluster, cluster_of
from monitor.pages.figures import Figures
from monitor.pages.findings import Told, alarms, open_now, urgency
from monitor.pages.steps import recent_cohorts
from monitor.pages.trouble import of_model, of_monitor
from monitor.pages.view import View
from monitor.times import SECOND, iso, moment

log = logging.getLogger(__name__)

# Worst first. `impaired`: the monitor cannot vouch for its numbers. `waiting`: it has too little to judge.
State = Literal["impaired", "findings", "waiting", "ok"]
STATES: tuple[State, ...] = ("impaired", "findings", "waiting", "ok")


class Summary(Struct):
    name: str
    state: State
    says: str
    window: str
    predictions: float


class Detail(Struct):
    model: str
    window: str
    windows: list[str]
    until: str | None
    sections: list[Section]


class Status(Struct):
    state: State
    headline: str
    problems: list[str]
    evaluated: str
    cluster: Cluster | None
    findings: list[Told]
    unjudged: list[Told]
    models: list[Summary]
    detail: Detail | None


class Snapshot:
    """One evaluation. Only making it touches the engine, so pages can be made from it on any thread."""

    def __init__(self, samples: Sequence[Samples], models: Mapping[str, Model], min_count: int) -> None:
        self._findings = {name: open_now(name, model.book.state) for name, model in models.items()}
        self._figures = figures = Figures(samples)
        self._cluster = cluster_of(figures)
        self._trouble = {name: of_model(figures, self._cluster, name) for name in models}
        self._rejecting = {name: _rejecting(model) for name, model in models.items()}
        self._no_baseline = {name: _no_baseline(model) for name, model in models.items()}
        self.evaluated = round(figures.total("last_evaluation_timestamp_seconds") * SECOND)
        self.interval = round(figures.total("evaluation_interval_seconds") * SECOND)
        self.views: dict[str, dict[str, View]] = {name: {} for name in models}
        for name, model in models.items():
            if figures.total("evaluation_success", model=name) != 1:
                continue
            try:
                self.views[name] = self._views(model, min_count)
            except Exception:
                log.exception("The page of model %s could not be made", name)
                self._trouble[name].append(f"The page of {name} could not be made. See the log.")

    def status(self, model: str | None = None, window: str | None = None, *, stale: bool = False) -> Status:
        """Of all models, or of one."""
        names = list(self.views) if model is None else [model]
        problems = of_monitor(self._figures, self._cluster)
        if stale:
            problems.insert(0, f"Nothing has been evaluated since {moment(self.evaluated)}. See the log.")
        summaries = [self._summary(name, impaired=bool(problems)) for name in names]
        summaries.sort(key=lambda each: STATES.index(each.state))
        problems += [sentence for name in names for sentence in self._trouble[name]]
        findings = sorted((each for name in names for each in alarms(self._findings[name])), key=urgency)
        is_silent = self._cluster and self._cluster.is_silent
        return Status(
            summaries[0].state,
            "This worker is not up to date" if is_silent else _headline(summaries, len(findings)),
            problems,
            iso(self.evaluated),
            self._cluster,
            findings,
            [each for name in names for each in self._findings[name] if not each.is_alarm],
            summaries,
            self._detail(names[0], window) if len(names) == 1 and self.views[names[0]] else None,
        )

    def _views(self, model: Model, min_count: int) -> dict[str, View]:
        findings, views = self._findings[model.name], {}
        for name, runs in model.windows().items():
            window = model.window(name, runs, min_count=min_count)
            self._figures.add(page_samples(window, findings))
            views[name] = view_of(model, window, self._figures, findings, model.now)
        cohorts = recent_cohorts(model, views[views[name].longest().window], min_count)
        return {name: replace(view, cohorts=cohorts) for name, view in views.items()}

    def _usual(self, model: str) -> View:
        """The window of middling length, or the first longer one that has predictions."""
        views = sorted(self.views[model].values(), key=lambda view: view.config.window_lengths[view.window])
        views = views[len(views) // 2 :]
        return next((view for view in views if view.sizes[0] != 0), views[0])

    def _detail(self, model: str, window: str | None) -> Detail:
        view = self.views[model][window] if window else self._usual(model)
        until = iso(view.time) if view.time else None
        return Detail(model, view.window, list(self.views[model]), until, sections(view))

    def _summary(self, name: str, *, impaired: bool) -> Summary:
        if not self.views[name]:
            was_tried = self._figures.series("evaluation_success", model=name)
            says = "Evaluation failed" if was_tried else "No statistics yet"
            return Summary(name, "impaired", says, "", float("nan"))
        view, findings = self._usual(name), self._findings[name]
        count = len(alarms(findings))
        state: State = "waiting"
        if count:
            state, says = "findings", counted(count, "open finding")
        elif impaired or self._trouble[name]:
            says = "Not known"
        elif view.sizes[0] == 0:
            silence = f"No predictions in the last {view.window}" if view.time else "No events yet"
            says = self._rejecting[name] or silence
        elif no_baseline := self._no_baseline[name]:
            says = no_baseline
        elif any(each.blinds for each in findings):
            says = "No findings, but not every criterion can be judged"
        else:
            state, says = "ok", "No open findings"
        state = "impaired" if impaired or self._trouble[name] else state
        return Summary(name, state, says, view.window, float(view.sizes[0]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _rejecting(model: Model) -> str | None:
    """If none of the latest predictions was usable: that, and the commonest reason so far."""
    intake = model.state.intake
    latest = [rejected >= read for _, read, rejected in intake.recent.get("predictions", ()) if read]
    if not latest or not latest[-1]:
        return None
    keys = [key for key in intake.rejected if key.startswith("predictions/")]
    reason = max(keys, key=intake.rejected.__getitem__).partition("/")[2]
    why = REASONS.get(reason, "The class is not one of the model's.")
    return f"Predictions are being rejected as {reason}: {why[0].lower()}{why[1:-1]}"


def _no_baseline(model: Model) -> str | None:
    for each in model.codebook.attributes:
        if each.baseline is not None and each.baseline not in each.groups:
            return f"No gap by {each.name} is watched: its baseline, {each.baseline}, has not been seen"
    return None


def _headline(models: Sequence[Summary], findings: int) -> str:
    worst = models[0]
    if worst.state == "impaired":
        return "The monitor needs attention"
    if len(models) == 1 or worst.state == "ok":
        return worst.says
    alike = sum(each.state == worst.state for each in models)
    if findings:
        return f"{counted(findings, 'open finding')} in {alike} of {len(models)} models"
    return f"No findings, but {alike} of {len(models)} models cannot be fully judged"
