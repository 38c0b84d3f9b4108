"""A daemon's engine, records and HTTP port, driven step by step."""

import json
import urllib.request

import polars as pl

from monitor.catalogue import Samples
from monitor.config.model import ModelConfig
from monitor.config.settings import Http
from monitor.daemon import health
from monitor.daemon.http import Server
from monitor.daemon.outages import Outages
from monitor.daemon.pages import build_pages
from monitor.engine.engine import Engine
from monitor.pages.periods import Recorder
from monitor.simulate.population import model_config
from monitor.simulate.workload import MONDAY, Episode, Workload, as_events
from monitor.state.store import MemoryStore
from monitor.times import DAY

HOSTILE = [
    "<script>window.hacked=1</script>",
    '"><img src=x onerror=window.hacked=1>',
    "it's a\nnew line",
    "lone \ud800 surrogate",
    "</style></title></svg>{{ 7*7 }}",
    "\u202egnirts,\\",
    "W" * 100,
]
# As a page spells them.
HOSTILE_SHOWN = [*HOSTILE[:2], "it's a\\nnew line", "lone \ufffd surrogate", HOSTILE[4], "\\u202egnirts,\\"]


def hostile_events():
    """The model fails every one of those groups, so their names are in findings too."""
    names = ["fine"] * 3 + HOSTILE
    for n in range(4000):
        name, label = names[n % 10], n // 10 % 2
        score = 0.9 if label and name == "fine" else 0.1
        yield {"id": n, "g": name, "h": HOSTILE[n // 20 % 2], "f": name, "score": score, "label": label}


def simulated(**settings):
    usual = {"features": {"income": {"type": "numeric"}}, "reference": {"first": 5000, "span": "1d"}}
    return ModelConfig(**model_config(**usual | settings))


def day(number):
    return MONDAY + int(number * DAY)


def rows(first, last, *faults, since=0, **options):
    episodes = tuple(Episode(fault, day(since)) for fault in faults)
    return Workload(episodes=episodes, **options).rows(day(first), day(last))


class Monitor:
    def __init__(self, store=None, min_count=5, **models):
        self.store, self.min_count, self.now = store or MemoryStore(), min_count, MONDAY
        self.server = None
        self.start(models or {"credit": simulated()})

    def start(self, models, now=None):
        self.now = now or self.now
        self.engine = Engine(models, self.store, min_count=self.min_count)
        self.periods = Recorder(self.engine, self.store, self.min_count)
        self.outages = Outages(self.engine.models, self.store, self.now)

    def feed(self, events, model="credit", until=None):
        events = as_events(events) if isinstance(events, pl.DataFrame) else events
        self.now = until or events.frame["time"].max()
        self.engine.models[model].feed([events], self.now)
        return self.commit()

    def commit(self):
        self.periods.record()
        self.outages.record(self.now)
        self.engine.commit(None)
        return self

    def serve(self, *more):
        """Evaluate, and give the address of the pages. `more` are samples of the daemon's own health."""
        samples = [
            *self.engine.evaluate(),
            *health.of_evaluation(self.now, 0.1),
            Samples(health.EVALUATE_EVERY, 2),
            *more,
        ]
        self.outages.observe(samples, self.now)
        self.server = self.server or Server(Http(port=0), {})
        self.server.pages = build_pages(samples, self.engine, self.min_count)
        return self.server.url

    def status(self, path="/", *more):
        with urllib.request.urlopen(f"{self.serve(*more)}{path}status.json") as reply:
            return json.load(reply, parse_constant=_not_json)

    def close(self):
        if self.server:
            self.server.close()
            self.server = None


def _not_json(text):
    raise ValueError(f"{text} is not JSON")


def section(status, name):
    return next((each for each in status["detail"]["sections"] if each["id"] == name), None)


def block(status, name, title):
    return next(each for each in section(status, name)["blocks"] if each["title"] == title)


def row(block, group):
    return next(each for each in block["rows"] if each["group"] == group)


def visit(page, address):
    """Open a page with all of it unfolded, and give its text. It must ask for nothing else, and not err."""
    page.goto("about:blank")  # a status page that is still open would go on refreshing itself
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    text = page.inner_text("body")
    assert set(requests) == {address}
    assert errors == []
    assert page.evaluate("window.hacked") is None
    assert page.locator("body script, img, iframe, object, link[href]:not([href^='data:'])").count() == 0
    assert not {"nan", "nan%", "inf", "None"} & set(text.split())
    return text


def overflows(page):
    """Whether the page scrolls sideways, or anything sticks out of its card."""
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll('.card, .finding')]
        .filter(it => it.scrollWidth > it.clientWidth + 1).map(it => it.innerText.slice(0, 40))"""
    )
