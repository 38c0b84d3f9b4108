"""Each interface beside its peer. A row is a function that yields lines of one table."""

import gzip
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np

from benchmarks.speed.bench import PARTITIONS, named
from benchmarks.speed.tables import limit, megabytes, race, seconds, spent
from benchmarks.speed.timing import ROOT, Stopwatch, call, command, median, peak_memory, process_cpu
from monitor.simulate.population import GROUPS
from monitor.simulate.workload import Workload
from tests.daemon.process import Metrics

HEADER = ["Interface", "gapwatch", "Peer", "Its figure", "Ratio", "Target"]
GAPWATCH = Path(sys.executable).with_name("gapwatch")


def predictions(bench):
    file = bench.columns["predictions"]
    ours = call("engine.feed", folder=bench.scratch(), reference=bench.reference, predictions=file)
    theirs = bench.peer("whylogs.profile", predictions=file)
    yield race("Engine: predictions", ours, named("whylogs"), theirs, 2, bench.predictions)


def join(bench):
    ours = call("engine.feed", folder=bench.scratch(), reference=bench.reference, **bench.columns)
    theirs = bench.peer("river.join", **bench.files("jsonl"))
    yield race("Engine: predictions and labels", ours, named("river"), theirs, 6, bench.size)


def defaults(bench):
    def ours(**settings):
        return call(
            "engine.feed", folder=bench.scratch(), reference=bench.reference, **bench.columns, **settings
        )

    name, without = "Engine with the default statistics", "itself without joint drift"
    yield race(name, ours(), without, ours(drift={"joint": False}), 0.75, bench.size)


def kafka_python(bench):
    ours, theirs = _read_backlog(bench, "kafka-python"), call("loops.poll", **_topics(bench))
    yield race("`run` with kafka-python", ours, "its bare poll loop", theirs, 0.5, bench.size)
    yield _memory(ours)


def librdkafka(bench):
    ours, theirs = _read_backlog(bench, "librdkafka"), bench.peer("river.consume", **_topics(bench))
    yield race("`run` with librdkafka", ours, f"{named('river')} as a consumer", theirs, 5, bench.size)
    yield _memory(ours)


def replay(bench):
    # Findings are judged by event time, so a slow stream costs more per event.
    for name, per_day, target in (
        ("`replay` of JSON Lines", None, 0.6),
        (f"… of {Workload.per_day:,} predictions a day", Workload.per_day, None),
    ):
        files = bench.files("jsonl", per_day)
        options = [f"--{stream}={path}" for stream, path in files.items()]
        ours = command(GAPWATCH, "replay", "--config", bench.config, *options)
        assert f"{bench.predictions:,} predictions and {bench.predictions:,} labels" in ours["output"]
        yield race(name, ours, "a `json.loads` loop", call("loops.loads", **files), target, bench.size)


def evaluation(bench):
    def ours(*windows, copies=1):
        shared = {"folder": bench.scratch(), "reference": bench.reference}
        return call("engine.evaluate", **shared, rows=bench.size, windows=windows, copies=copies)

    files = {"window": bench.window, "reference": bench.reference}
    peers = {peer: bench.peer(f"{peer}.evaluate", **files) for peer in ("frouros", "evidently", "nannyml")}
    peers["fairlearn"] = bench.peer("fairlearn.evaluate", window=bench.window)
    usual, name, target = ours("1d"), f"One evaluation, {bench.size:,} rows", 100
    for peer in sorted(peers, key=lambda peer: peers[peer]["wall"]):
        yield race(name, usual, named(peer), peers[peer], target)
        name, target = "…", None
    yield limit("… of the three default windows", spent(ours("1h", "1d", "7d")))
    large = ours("1d", copies=100)
    yield limit(
        f"… {100 * bench.size:,} rows", spent(large), "within 25%", large["cpu"] < 1.25 * usual["cpu"]
    )


def audit(bench):
    ours = command(GAPWATCH, "audit", bench.window, "--label=label", "--score=score", "--group", *GROUPS)
    assert f"{bench.size:,}" in ours["output"]
    theirs = bench.peer("fairlearn.evaluate", window=bench.window)
    yield race(f"`audit`, {bench.size:,} rows", ours, named("fairlearn"), theirs, 10)


def scrape(bench):
    """Frequent evaluations, so that the scrapes meet enough of them."""
    waits, read, page = [], 0, None
    with bench.daemon(bench.backlog, evaluate_every="2s") as daemon:
        request = urllib.request.Request(
            f"http://{daemon.address}/metrics", None, {"Accept-Encoding": "gzip"}
        )
        while read < bench.size:
            with Stopwatch() as watch, urllib.request.urlopen(request) as reply:
                latest = reply.read()
            waits.append(watch.wall)
            if latest != page:
                page, read = latest, Metrics(gzip.decompress(latest).decode()).total("events_total")
            time.sleep(0.02)
    usual, slow = np.percentile(waits, [50, 99])
    figure = f"p99 {seconds(slow)}, median {seconds(usual)}, of {len(waits):,}"
    yield limit("Scrape under full load", figure, "p99 under 50 ms", slow < 0.05)


def start(bench):
    commands = {
        "`--help`": ["--help"],
        "`validate`": ["validate", "--config", ROOT / "config" / "minimal.yaml"],
        "… with a reference file": ["validate", "--config", bench.config],
    }
    for name, arguments in commands.items():
        ours = median([command(GAPWATCH, *arguments) for _ in range(5)])
        yield limit(name, spent(ours), "under 0.5 s", ours["wall"] < 0.5)


def _topics(bench):
    topics = list(bench.backlog.values())
    return {
        "broker": bench.broker.bootstrap_servers,
        "topics": topics,
        "partitions": PARTITIONS,
        "events": bench.size,
    }


def _read_backlog(bench, client):
    """From being ready until the metrics show every event."""
    with bench.daemon(bench.backlog, client) as daemon:
        pid = daemon.process.pid
        with Stopwatch(lambda: process_cpu(pid)) as watch:
            metrics = daemon.wait_for_events(bench.size, timeout=3600)
        assert metrics.total("labels_matched_total") == bench.predictions
        return watch.result(memory=peak_memory(pid))


def _memory(result):
    return limit("… its peak memory", megabytes(result["memory"]), "under 600 MB", result["memory"] < 600e6)


ROWS = [predictions, join, defaults, kafka_python, librdkafka, replay, evaluation, audit, scrape, start]
