"""`gapwatch report`, from a state on disk that its writer still holds."""

from contextlib import closing

import polars as pl
import pytest

from monitor.catalogue import Samples
from monitor.cli import main
from monitor.daemon import health
from monitor.state.rocks import RocksStore
from tests.pages.site import Monitor, day, overflows, rows, simulated, visit

ACCEPTED = {
    "attribute": "sex",
    "group": "male",
    "tolerance": 0.1,
    "reason": "<Legal>",
    "expires": "2030-01-01",
}


def stream(first, last):
    """From 5 January 2026. A rare group comes on the 6th, and the fault lasts from the 7th to the 8th."""
    table = rows(first, last, *["tpr-drop"] * (first == 2))
    rare = pl.col("row").is_between(30_000, 30_003)
    return table.with_columns(race=pl.when(rare).then(pl.lit("rare")).otherwise("race"))


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "state"
    with closing(RocksStore(folder)) as store, closing(Monitor(store)) as monitor:
        for first, last in ((0, 2), (2, 4), (4, 6)):
            monitor.feed(stream(first, last))
        changed = simulated(fairness={"accepted": [ACCEPTED]}, threshold=0.6)
        monitor.start({"credit": changed}, day(6.25))
        monitor.feed(stream(6, 7))
        monitor.feed(stream(7, 7.5)).serve(Samples(health.REACHABLE, 0))
        monitor.now = day(7.75)
        monitor.commit()
        yield folder


@pytest.fixture
def report(state, page, tmp_path):
    def report(options):
        path = tmp_path / "r.html"
        assert main(f"report --state {state} --out {path} {options}".split()) == 0
        return visit(page, path.as_uri())

    return report


def test_a_span_has_its_own_findings_and_exact_counts(report, page):
    text = report("--from 2026-01-07 --to 2026-01-08")
    assert "Fairness gap in race=asian: true positive rate" in text
    assert "40,000 predictions, from 2026-01-07 00:00 UTC to 2026-01-08 23:59 UTC" in text
    asian = stream(2, 4).filter(race="asian")
    caught = asian.filter(label=1)["score"] >= 0.5
    cells = page.locator("#rates tr", has_text="race=asian").first.inner_text().split()
    assert f"{asian.height:,}" in cells
    assert f"{caught.mean():.1%}" in cells
    assert page.locator("#timeline .marked").count()
    assert "config changed" not in text


def test_a_calm_span_is_calm_and_withholds_what_the_daemon_does(report, page):
    assert "credit: no findings\n" in report("--to 2026-01-06")
    cells = page.locator("#rates tr", has_text="race=rare").first.locator("td").all_inner_texts()
    assert {cell.strip() for cell in cells} == {"–"}


def test_the_journal_and_each_config_are_shown(report, page):
    text = report("")
    journal = page.inner_text("#journal")
    assert "New reference: learnt, 20,000 rows" in journal
    assert "threshold: 0.6" in journal
    assert "Accepted: a gap of sex=male up to 10 points, until 2030-01-01. Reason: <Legal>" in journal
    assert "not watching this model from 2026-01-10 23:59 UTC to 2026-01-11 06:00 UTC" in journal
    # It had not ended at the last commit.
    assert "brokers did not answer from 2026-01-12 11:59 UTC to 2026-01-12 18:00 UTC" in text
    assert ["threshold" in config for config in page.locator("pre").all_inner_texts()] == [False, True]
    page.set_viewport_size({"width": 360, "height": 800})
    assert overflows(page) == []
    assert page.pdf().startswith(b"%PDF")


def test_a_span_that_was_not_watched_is_not_called_calm(report):
    text = report("--from 2025-03-01 --to 2025-03-31")
    assert "not fully watched" in text
    assert "There are no predictions in this span" in text


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--from 2026-02-01 --to 2026-01-01", "--from is after --to"),
        ("--model fraud", "one of: credit"),
        ("--state /nowhere", "no gapwatch state"),
    ],
)
def test_mistakes_are_explained(state, tmp_path, capsys, options, complaint):
    assert main(f"report --state {state} --out {tmp_path}/r.html {options}".split()) == 2
    assert complaint in capsys.readouterr().err


def test_drift_is_told_against_the_reference_of_its_day(tmp_path, page):
    shifted = rows(1, 3, "gross-break", per_day=5000)
    shifted.drop("time").write_parquet(tmp_path / "new.parquet")
    config = simulated(features={"debt": {"type": "numeric"}}, reference={"first": 2000, "span": "1d"})
    with closing(RocksStore(tmp_path / "state")) as store:
        monitor = Monitor(store, credit=config).feed(rows(0, 1, per_day=5000))
        monitor.feed(shifted.filter(pl.col("time") < day(2)), until=day(2))
        monitor.engine.models["credit"].reference.replace(tmp_path / "new.parquet", day(2))
        monitor.feed(shifted.filter(pl.col("time") >= day(2)))
    path = tmp_path / "r.html"
    assert main(f"report --state {tmp_path}/state --from 2026-01-06 --out {path}".split()) == 0
    assert "New reference: new.parquet, 10,000 rows" in visit(page, path.as_uri())
    notes = (page.locator(f"#part{n}-drift figcaption", has_text="debt").first.inner_text() for n in (1, 2))
    before, after = (float(note.split()[-1]) for note in notes)
    assert before > 1.5
    assert after < 0.02
