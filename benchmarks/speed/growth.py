"""How cost grows: each size beside ten times it. A row is a function that yields a header, then lines."""

import json
import re
import time

from benchmarks.speed.bench import CLIENTS
from benchmarks.speed.interfaces import GAPWATCH
from benchmarks.speed.tables import megabytes, seconds, spent, times, verdict
from benchmarks.speed.timing import Stopwatch, call, command, process_cpu
from monitor.simulate.workload import Workload
from monitor.times import DAY, SECOND

GIGABYTE = 1e9
FRAUD_PER_SECOND = 2000
EVALUATE_EVERY = 15


def waiting(bench):
    """Predictions waiting for labels"""
    yield ["Waiting", "Events", "Against empty", "Peak memory", "Disk a row", "Restart", "Targets"]
    most = bench.options.waiting
    shared = {"reference": bench.reference, "per_day": bench.per_day}
    fresh = min(bench.predictions, most // 10)
    empty = call("engine.carry_on", folder=bench.scratch(), **shared, waiting=0, predictions=fresh)
    yield ["0", spent(empty, 2 * fresh), "", megabytes(empty["memory"]), "", "", ""]
    for count in (most // 10, most):
        daemon = bench.daemon({"predictions": bench.broker.create_topic()})
        # The join stores no features, and fills sooner without them.
        filled = call("engine.fill", folder=daemon.folder, **shared, predictions=count, features={})
        full = call("engine.carry_on", folder=daemon.folder, **shared, waiting=count, predictions=fresh)
        with Stopwatch() as restart:
            bench.enter_context(daemon)
        restart.cpu = process_cpu(daemon.process.pid)
        assert daemon.metrics().total("join_waiting") == count
        daemon.kill()
        memory, disk = max(filled["memory"], full["memory"]), filled["disk"] / count
        targets = {
            "within 30%": all(empty[clock] >= 0.7 * full[clock] for clock in ("wall", "cpu")),
            "1 GB": memory < GIGABYTE,
            "100 B": disk < 100,
            "10 s": restart.wall < 10,
        }
        figures = [times(full, empty), megabytes(memory), f"{disk:.0f} B", spent(restart.result())]
        yield [
            f"{count:,}",
            spent(full, 2 * fresh),
            *figures,
            "; ".join(map(verdict, *zip(*targets.items(), strict=True))),
        ]


def shapes(bench):
    """Features, cells, models and windows"""
    yield ["Shape", "Events", "Evaluation", "Rendering", "Series", "Peak memory", "Target"]
    sizes = {name: getattr(bench.options, name) for name in ("features", "cells", "models", "days")}
    cases = [{}] + [{name: size} for name, most in sizes.items() for size in (most // 10, most)]
    for case in cases:
        call("engine.write_reference", folder=(folder := bench.scratch()), **case)
        per_day = Workload.per_day // (10 if "models" in case else 1)
        it = call("engine.shaped", folder=folder, per_day=per_day, **{"days": 7} | case)
        name = "".join(f"{size} {name}" for name, size in case.items()) or "The usual"
        speeds = [spent(it["fed"], it["fed"]["events"]), spent(it), spent(it["rendering"])]
        sized = [f"{it['series']:,}", megabytes(it["memory"]), verdict("1 GB", it["memory"] < GIGABYTE)]
        yield [name, *speeds, *sized]


def sampling(bench):
    """The join of a model with 2,000 predictions a second"""
    yield ["`labels.sample`", "Predictions", "Stored for the join", "Disk after 90 days, at this rate"]
    config = bench.scratch() / "fraud.yaml"
    config.write_text(json.dumps({"models": {"fraud": {"groups": ["sex"], "labels": {"horizon": "90d"}}}}))
    advice = command(GAPWATCH, "validate", "--config", config, "--per-second", FRAUD_PER_SECOND)["output"]
    proposed = float(re.search(r"labels.sample\s+to\s+(0\.\d+)", advice)[1])
    per_day, count = FRAUD_PER_SECOND * DAY / SECOND, bench.options.waiting // 25
    shared, per_row = {"reference": bench.reference, "per_day": per_day, "predictions": count}, None
    for share, name in ((1.0, "1"), (proposed, f"{proposed:g}, as `validate` proposes for 20 GB")):
        it = call("engine.fill", folder=bench.scratch(), **shared, labels={"sample": share})
        per_row = per_row or it["disk"] / count  # a small store is mostly tallies and log
        disk = per_row * it["waiting"] / count * per_day * 90 / GIGABYTE
        yield [name, spent(it, count), f"{it['waiting']:,} of {count:,}", f"{disk:,.0f} GB"]


def idle(bench):
    """An idle daemon, and the delay of one event"""
    yield ["Client", "Share of a core", "From broker to metric, at worst", "Targets"]
    for client in CLIENTS:
        with bench.daemon(bench.backlog, client) as daemon, bench.broker.producer() as producer:
            read = daemon.wait_for_events(bench.size, timeout=3600).total("events_total")
            with Stopwatch(lambda: process_cpu(daemon.process.pid)) as watch:
                time.sleep(2 * EVALUATE_EVERY)
            share = watch.cpu / watch.wall
            delay = max(_delays(daemon, producer, bench.backlog["predictions"], read))
        targets = verdict("2%", share < 0.02), verdict(f"{EVALUATE_EVERY + 2} s", delay < EVALUATE_EVERY + 2)
        yield [client, f"{share:.1%}", seconds(delay), "; ".join(targets)]


def _delays(daemon, producer, topic, read):
    """An event goes out four times a second for over an interval, so some just miss an evaluation."""
    sent, seen, end = [], 0, time.monotonic() + EVALUATE_EVERY + 1
    while time.monotonic() < end or seen < len(sent):
        if time.monotonic() < end:
            producer.send(topic, json.dumps({"id": time.time_ns(), "score": 0.5}).encode()).get()
            sent.append(time.monotonic())
        time.sleep(0.25)
        metrics = daemon.metrics()
        shown = int(metrics.total("events_total") - read)
        yield from (time.monotonic() - at for at in sent[seen:shown])
        seen = shown


ROWS = [waiting, shapes, sampling, idle]
