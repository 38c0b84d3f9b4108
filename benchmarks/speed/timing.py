"""Times work by CPU and by the clock, each contender in a fresh process. Peers import this too."""

import json
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Several peers report their use to their makers unless told not to.
NO_TELEMETRY = {"WHYLOGS_NO_ANALYTICS": "1", "DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"}
# As the `gapwatch` command sets it. Spinning threads would count against the peers too.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


class Stopwatch:
    """Adds up its `with` blocks. CPU time covers all threads."""

    def __init__(self, cpu_clock=time.process_time):
        self.cpu = self.wall = 0.0
        self._cpu_clock = cpu_clock

    def __enter__(self):
        self._began = self._cpu_clock(), time.perf_counter()
        return self

    def __exit__(self, *_):
        self.cpu += self._cpu_clock() - self._began[0]
        self.wall += time.perf_counter() - self._began[1]

    def result(self, **more):
        return {"cpu": self.cpu, "wall": self.wall} | more


def timed(work):
    with Stopwatch() as watch:
        work()
    return watch.result()


def median(results):
    return sorted(results, key=lambda result: result["wall"])[len(results) // 2]


def process_cpu(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_memory(pid="self"):
    """In bytes. `ru_maxrss` would start from the parent's size."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def command(*arguments):
    """The times of a whole command, and its output."""
    with Stopwatch(lambda: sum(os.times()[2:4])) as watch:
        done = subprocess.run(
            list(map(str, arguments)),
            cwd=ROOT,
            env=os.environ | NO_TELEMETRY | ONE_THREAD,
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, arguments))} failed:\n{done.stderr[-3000:]}")
    return watch.result(output=done.stdout)


def call(function, python=sys.executable, **arguments):
    """The result of `module.function` of this package, with its process's peak memory."""
    ran = command(python, "-m", __spec__.name, function, json.dumps(arguments, default=str))
    return json.loads(ran["output"].splitlines()[-1])


if __name__ == "__main__":
    module, _, name = sys.argv[1].rpartition(".")
    if module == "engine":
        import_module("monitor.cli").tune_process()
    result = getattr(import_module(f"{__package__}.{module}"), name)(**json.loads(sys.argv[2]))
    print(json.dumps(result | {"memory": peak_memory()}), flush=True)
    os._exit(0)  # as a crash would, so that a restart on the state left behind is the slow kind
