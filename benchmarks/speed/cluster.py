"""What a cluster costs beside one worker. A row is a function that yields a header, then lines."""

import shutil
import time
from contextlib import closing
from pathlib import Path
from typing import get_args

from benchmarks.speed.bench import CLIENTS
from benchmarks.speed.interfaces import GAPWATCH
from benchmarks.speed.tables import megabytes, seconds, spent
from benchmarks.speed.timing import Stopwatch, call, command, peak_memory, process_cpu
from monitor.cluster.effort import Step
from tests.cluster.workers import Cluster

STEPS = get_args(Step)
# Workers and shards.
SHAPES = ((1, 1), (1, 6), (2, 2), (3, 6))
QUICK, USUAL = {"evaluate_every": "2s"}, {"evaluate_every": "15s"}


def workers(bench):
    """A cluster's throughput, in microseconds of CPU an event"""
    yield ["Client", "Workers, shards", "Events", "Workers' CPU", "Broker's CPU", "Written", "Memory"]
    for client in CLIENTS:
        with bench.daemon(bench.backlog, client, **QUICK) as single:
            yield [client, "no cluster", *_read_backlog(bench, [single])]
        for count, shards in SHAPES:
            with closing(_cluster(bench, bench.backlog, client, shards=shards)) as cluster:
                cluster.add(count)
                yield [client, f"{count}, {shards}", *_read_backlog(bench, cluster.workers)]


def steps(bench):
    """One worker with six shards and the default `evaluate_every`, in microseconds an event"""
    yield ["Client", *STEPS]
    for client in CLIENTS:
        with closing(_cluster(bench, bench.backlog, client, USUAL, shards=6)) as cluster:
            metrics = cluster.add()[0].wait_for(lambda it: it.total("events_total") == bench.size, 3600, 2)
        yield [client, *(_each(bench, metrics.total("cluster_work_seconds_total", step=it)) for it in STEPS)]


def rebuild(bench):
    """Taking over waiting predictions"""
    yield ["Client", "Waiting", "`state share`", "In Kafka", "Rebuild", "… with its disk", "Memory"]
    count, folder = bench.options.rebuilt, bench.scratch()
    topics = {"predictions": bench.broker.create_topic()}
    shared = {"reference": bench.reference, "per_day": bench.per_day, "topics": topics}
    call("engine.fill", folder=folder, **shared, predictions=count)
    for client in CLIENTS:
        with closing(_cluster(bench, topics, client, shards=6)) as cluster:
            before = _written(bench)
            sharing = cluster.worker(state_dir=str(folder / "state"))
            share = command(GAPWATCH, "state", "share", "--config", sharing.config_file)
            size = (_written(bench) - before) / count
            worker = cluster.worker()
            fresh = _take_over(worker, count)
            memory = peak_memory(worker.process.pid)
            worker.stop()
            again = _take_over(worker, count)
            figures = [seconds(share["wall"]), f"{size:.0f} B a row", spent(fresh), spent(again)]
            yield [client, f"{count:,}", *figures, megabytes(memory)]
        shutil.rmtree(worker.folder)


def resting(bench):
    """An idle cluster of three workers and six shards"""
    yield ["Client", "Share of a core, all workers", "Takeover after a SIGKILL"]
    for client in CLIENTS:
        config = {"shards": 6, "session_timeout": "20s", "settings": USUAL}
        with closing(_cluster(bench, bench.backlog, client, **config)) as cluster:
            cluster.add(3)
            judge, *others = cluster.settle()
            judge.wait_for_events(bench.size, timeout=3600)
            with Stopwatch(lambda: sum(process_cpu(it.process.pid) for it in cluster.workers)) as watch:
                time.sleep(30)
            judged = _count(others, "Restored the judge")
            judge.kill()
            with Stopwatch() as takeover:
                while _count(others, "Restored the judge") == judged:
                    time.sleep(0.1)
            yield [client, f"{watch.cpu / watch.wall:.1%}", seconds(takeover.wall)]


def _count(daemons, text):
    return sum(daemon.log.read_text().count(text) for daemon in daemons)


def _cluster(bench, topics, client, settings=QUICK, **terms):
    config = bench.daemon(topics, client, **settings).config
    return Cluster(bench.scratch(), {key: it for key, it in config.items() if key != "http"}, client, **terms)


def _read_backlog(bench, daemons):
    """From being ready until the metrics show every event."""
    pids, broker, before = [it.process.pid for it in daemons], bench.broker.process.pid, _written(bench)
    with (
        Stopwatch(lambda: sum(map(process_cpu, pids))) as watch,
        Stopwatch(lambda: process_cpu(broker)) as its,
    ):
        metrics = daemons[0].wait_for(lambda it: it.total("events_total") == bench.size, 3600)
    assert metrics.total("labels_matched_total") == bench.predictions
    written = f"{(_written(bench) - before) / bench.size:.0f} B"
    costs = _each(bench, watch.cpu), _each(bench, its.cpu)
    return [spent(watch.result(), bench.size), *costs, written, megabytes(max(map(peak_memory, pids)))]


def _each(bench, total):
    return f"{total / bench.size * 1e6:.2f}"


def _take_over(worker, waiting):
    """From the start of the process until all shards run."""
    with Stopwatch() as watch:
        metrics = worker.start().wait_for(lambda it: it.total("cluster_shard_running") == 6, 3600)
    watch.cpu = process_cpu(worker.process.pid)
    assert metrics.total("join_waiting") == waiting
    return watch.result()


def _written(bench):
    """The bytes that the broker has written, whether or not it has deleted them since."""
    counters = Path(f"/proc/{bench.broker.process.pid}/io").read_text()
    return int(counters.partition("\nwrite_bytes:")[2].split()[0])


ROWS = [workers, steps, rebuild, resting]
