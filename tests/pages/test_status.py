import time
import urllib.error
import urllib.request
from collections import Counter

import polars as pl
import pytest
from playwright.sync_api import expect

from monitor.catalogue import Samples
from monitor.daemon import health, pages
from monitor.decode.events import Events
from monitor.engine.model import Model
from monitor.pages import status as status_module
from tests.daemon.process import Metrics
from tests.pages.site import block, day, overflows, row, rows, section, simulated, visit

# The least contrast of any text against what is behind it, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(it => it / 255)
    .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)
    .reduce((sum, it, i) => sum + it * [0.2126, 0.7152, 0.0722][i], 0);
  const behind = it => {
    const colour = getComputedStyle(it).backgroundColor;
    return colour == "rgba(0, 0, 0, 0)" ? behind(it.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll("body *")].filter(it => it.checkVisibility()
    && !it.closest("svg") && [...it.childNodes].some(node => node.nodeType == 3 && node.data.trim()));
  return [light(behind(document.body)), Math.min(...texts.map(it => {
    const pair = [light(getComputedStyle(it).color), light(behind(it))];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  }))];
}"""


def test_the_finding_comes_first_in_words_and_the_figures_after_it(failing, page):
    text = visit(page, failing.serve() + "/")
    order = [
        "open finding",
        "The true positive rate of race=asian",
        "Gaps between",
        "Drift\n",
        "Pipeline\n",
    ]
    places = [text.rindex(it) if it.endswith("\n") else text.index(it) for it in order]
    assert places == sorted(places)
    assert "income in race=asian" in text
    # A mark beside the name says it too, for readers who cannot tell the colours apart.
    flagged = page.locator("#gaps tr", has=page.get_by_label("has a finding"))
    assert "asian" in flagged.first.inner_text()


def test_the_json_has_the_numbers_of_the_metrics(failing):
    status = failing.status("/models/credit/1d/")
    with urllib.request.urlopen(failing.server.url + "/metrics") as reply:
        metrics = Metrics(reply.read().decode())
    labels = {"version": "all", "window": "1d", "group": "asian", "rate": "tpr"}
    gap = row(block(status, "gaps", "True positive rate"), "asian")
    expected = [metrics.total(name, **labels) for name in ("gap", "gap_lower", "gap_upper")]
    assert list(gap["gap"].values()) == pytest.approx(expected, abs=1e-5)
    assert gap["finding"]
    rate = row(block(status, "rates", "By group"), "asian")["tpr"]["value"]
    assert rate == pytest.approx(metrics.total("rate", **labels), abs=1e-5)
    finding = status["findings"][0]
    assert (status["state"], finding["kind"], finding["group"]) == ("findings", "fairness_gap", "asian")


@pytest.mark.parametrize(
    ("media", "scheme", "width"),
    [("screen", "light", 1280), ("screen", "dark", 800), ("screen", "dark", 360), ("print", "dark", 720)],
)
def test_it_is_legible(failing, page, media, scheme, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media, color_scheme=scheme)
    visit(page, failing.serve() + "/")
    background, contrast = page.evaluate(LEAST_CONTRAST)
    assert (background < 0.1) == ((media, scheme) == ("screen", "dark"))
    assert contrast >= 4.5
    assert overflows(page) == []


def test_it_follows_the_monitor_and_says_when_that_stops_answering(monitor, page):
    running = monitor()
    page.goto(running.serve())
    heading = page.locator("h1:visible")
    expect(heading).to_have_text("No events yet")
    running.feed(rows(0, 0.5)).serve()
    expect(heading).to_have_text("No open findings", timeout=60_000)
    running.close()
    expect(heading).to_have_text("gapwatch does not answer", timeout=60_000)


def test_several_models_have_an_overview_and_a_page_each(monitor, page):
    running = monitor(credit=simulated(), **{"prêt.2": simulated()}).feed(rows(0, 0.5))
    assert "1 of 2 models cannot be fully judged" in visit(page, running.serve() + "/")
    page.click(".model >> text=prêt.2")
    expect(page.locator("h1:visible")).to_have_text("No events yet")
    page.click("text=All models")
    page.click(".model >> text=credit")
    page.click(".windows >> text=1h")
    expect(page.locator("[aria-current]")).to_have_text("1h")
    for path in ("/models/other/", "/models/credit/2h/", "/models/credit/x"):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            urllib.request.urlopen(running.server.url + path)


def test_a_monitor_in_trouble_never_looks_like_a_healthy_model(monitor, monkeypatch):
    running = monitor().feed(rows(0, 0.5))
    assert running.status()["state"] == "ok"

    def problem(*samples):
        status = running.status("/", *samples)
        assert status["state"] == "impaired"
        return " ".join(status["problems"])

    assert "brokers do not answer" in problem(Samples(health.REACHABLE, 0))
    assert "backlog" in problem(Samples(health.CATCHING_UP, 1, {"model": "credit"}))
    with monkeypatch.context() as patch:
        patch.setattr(pages, "STALE_GRACE", -time.time())
        assert "Nothing has been evaluated since" in problem()
    with monkeypatch.context() as patch:
        patch.setattr(status_module, "view_of", None)
        assert "could not be made" in problem()
    monkeypatch.setattr(Model, "evaluate", None)
    assert "evaluation of credit failed" in problem()


@pytest.mark.parametrize(("baseline", "state"), [("men", "waiting"), ("Male", "ok")])
def test_a_baseline_that_names_no_group_is_not_ok(monitor, baseline, state):
    running = monitor(credit=simulated(groups={"sex": {"baseline": baseline}, "race": {}}))
    status = running.feed(rows(0, 0.5)[:50]).status()
    assert status["state"] == state
    assert ("its baseline, men, has not been seen" in status["headline"]) == (state != "ok")


def test_rejected_predictions_are_not_taken_for_silence(monitor):
    events = Events("predictions", pl.DataFrame(), rejected=Counter(no_id=9, not_json=1))
    status = monitor().feed(events, until=day(1)).status()
    assert status["state"] == "waiting"
    assert status["headline"].startswith("Predictions are being rejected as no_id: the event has no id")


@pytest.mark.parametrize(("min_count", "shown"), [(5, False), (4, True)])
def test_a_group_of_too_few_people_has_no_figures(monitor, min_count, shown):
    few = pl.when(pl.col("row").is_between(100, 103)).then(pl.lit("rare")).otherwise("race")
    status = monitor(min_count=min_count).feed(rows(0, 0.5).with_columns(race=few)).status()

    def numbers(value):
        if isinstance(value, dict):
            return [number for key, it in value.items() if key != "tolerance" for number in numbers(it)]
        return [value] if type(value) in (int, float) else []

    found = [
        number
        for each in status["detail"]["sections"]
        for part in each["blocks"]
        for line in part.get("rows", ())
        if "rare" in line.get("group", "")
        for number in numbers(line)
    ]
    assert bool(found) == shown
    assert section(status, "rates")
