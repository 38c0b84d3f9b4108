"""Run with a file before the arguments: gapwatch, with its wall clock ahead by the seconds in that file."""

import datetime
import sys
import time
from importlib import import_module
from pathlib import Path

from monitor.cli import main

true_time_ns = time.time_ns


def time_ns():
    return true_time_ns() + int(Path(sys.argv[1]).read_text()) * 10**9


class Datetime(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.datetime.fromtimestamp(time.time(), tz)


if __name__ == "__main__":
    time.time_ns, time.time = time_ns, lambda: time_ns() / 10**9
    for module in (
        "apscheduler.schedulers.base",
        "apscheduler.executors.base",
        "apscheduler.triggers.interval",
        "monitor.daemon.daemon",
    ):
        import_module(module).datetime = Datetime
    sys.exit(main(sys.argv[2:]))
