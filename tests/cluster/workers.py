"""Real `gapwatch run` processes that share a cluster."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from pprint import pformat

from monitor.config.load import load_settings
from monitor.daemon.stored import stored_model
from tests.daemon.process import Gapwatch
from tests.services import wait_until

# What depends on the process, or on the moment of the evaluation.
OWN = (
    *("cluster_", "kafka_", "delay_seconds", "event_time_seconds", "start_timestamp", "peak_memory"),
    *("evaluation_duration", "evaluation_interval", "last_evaluation", "state_size", "window_start"),
)
# These are as of the last look, and what that saw of live events depends on the moment.
LOOKED = ("finding", "detectable_gap", "amount_tolerance")


class Cluster:
    def __init__(self, folder, config, client="kafka-python", **options):
        terms = {"name": secrets.token_hex(4), "shards": 3, "session_timeout": "6s"} | options
        own = {"cluster": terms, "kafka": config["kafka"] | {"client": client}}
        # Evaluations are most of what a test's workers cost.
        self.config = {"evaluate_every": "1500ms"} | config | own
        self.shards = terms["shards"]
        self._folder, self._all = folder, []

    @property
    def workers(self):
        return [worker for worker in self._all if worker.process]

    def worker(self, **changes):
        """One that is not started yet."""
        self._all.append(Gapwatch(self._folder / f"worker-{len(self._all)}", self.config | changes))
        return self._all[-1]

    def add(self, count=1, **changes):
        new = [self.worker(**changes) for _ in range(count)]
        with ThreadPoolExecutor() as pool:
            return list(pool.map(Gapwatch.start, new))

    def settle(self, workers=None, timeout=90):
        """Wait until these workers run every shard, evenly. Returns the judge's worker first."""
        workers = workers or self.workers

        def settled():
            metrics = [worker.wait_for(lambda _: True) for worker in workers]
            counts = [each.total("cluster_shard_running") or 0 for each in metrics]
            judges = [each.total("cluster_judge") for each in metrics]
            heard = all(each.total("cluster_stale_shards") == 0 for each in metrics)
            even = sum(counts) == self.shards and max(counts) - min(counts) <= 1
            return even and heard and sum(judges) == 1 and workers[judges.index(1)]

        judge = wait_until(settled, timeout, 0.3, f"the shards to be dealt; see {self._folder}")
        return [judge, *(worker for worker in workers if worker is not judge)]

    def close(self):
        for worker in self._all:
            worker.kill()


def statistics(metrics, without=()):
    lines = (line.removeprefix("gapwatch_") for line in metrics.text.splitlines() if line[0] != "#")
    shared = (line for line in lines if not line.startswith(OWN))
    return dict(line.rsplit(" ", 1) for line in shared if not any(text in line for text in without))


def wait_until_alike(worker, single, without=(), timeout=30):
    """Returns the worker's metrics, once they are those of the single worker."""
    deadline = time.monotonic() + timeout
    while True:
        metrics = worker.wait_for(lambda _: True)
        ours, theirs = statistics(metrics, without), statistics(single.metrics(), without)
        if ours == theirs:
            return metrics
        differing = sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key))
        examples = {key: (ours.get(key), theirs.get(key)) for key in differing[:: len(differing) // 20 + 1]}
        assert time.monotonic() < deadline, f"{len(differing)} series differ, such as {pformat(examples)}"
        time.sleep(0.5)


def journal(worker, model):
    """Its findings and references, as of the worker's last commit."""
    with stored_model(load_settings(worker.config_file).store_dir, model) as stored:
        return [entry for entry in stored.journal.entries() if entry["what"] != "outage"]
