"""Measures gapwatch beside its peers, and prints the tables of docs/speed.md. It needs Linux."""

import argparse
import os
import platform
import re
from pathlib import Path

from benchmarks.speed import cluster, growth, interfaces
from benchmarks.speed.bench import Bench
from benchmarks.speed.tables import print_table

ROWS = {row.__name__.replace("_", "-"): row for row in (*interfaces.ROWS, *growth.ROWS, *cluster.ROWS)}
SIZES = {
    "size": (1_000_000, "events in a stream, half of them labels; rows in a window or an audited file"),
    "per-second": (200, "the stream's predictions, in event time"),
    "waiting": (50_000_000, "predictions that wait for labels"),
    "rebuilt": (10_000_000, "waiting predictions that a cluster's worker takes over"),
    "features": (200, "of one model"),
    "cells": (500, "combinations of two attributes"),
    "models": (50, "in one engine"),
    "days": (90, "the longest window"),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"only these, of: {', '.join(ROWS)}")
    parser.add_argument("--growth", action="store_true", help="the rows on how cost grows, not the peers'")
    for name, (default, meaning) in SIZES.items():
        parser.add_argument(
            f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} ({default:,})"
        )
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    options.size += options.size % 2
    chosen = [ROWS[name] for name in options.rows] or (growth if options.growth else interfaces).ROWS

    processor = (
        re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or platform.machine()
    )
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{processor}, {cores} cores, load {load:.1f} at the start; Python {platform.python_version()}.")
    print("Figures are by the clock, and in brackets by CPU time.")
    with Bench(options) as bench:
        if rows := [row for row in interfaces.ROWS if row in chosen]:
            print_table("Beside the peers", interfaces.HEADER, (line for row in rows for line in row(bench)))
        for row in (*growth.ROWS, *cluster.ROWS):
            if row in chosen:
                lines = row(bench)
                print_table(row.__doc__, next(lines), lines)


if __name__ == "__main__":
    main()
