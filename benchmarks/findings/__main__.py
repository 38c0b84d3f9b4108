"""Prints the tables of docs/findings.md, a row at a time."""

import argparse
from collections import Counter
from datetime import datetime
from typing import NamedTuple

import numpy as np

from benchmarks.findings.engine import Run
from benchmarks.findings.streams import FAIR, Stream, W
from benchmarks.findings.thresholds import WINDOW, Thresholds, windows
from monitor.simulate.workload import MONDAY
from monitor.times import DAY, HOUR, MINUTE, YEAR

RULES = ("PSI by group", "PSI, unsliced", "TPR gap")


class Fault(NamedTuple):
    name: str
    kind: str
    group: str
    subject: str
    stream: Stream


FAULTS = [
    Fault(name, *finding, W.at(per_day))
    for name, *finding in (
        ("tpr-drop", "fairness_gap", "asian", "tpr"),
        ("feature-shift", "feature_drift", "asian", "income"),
        ("gross-break", "feature_drift", "all", "debt"),
        ("missing-feature", "data_quality", "all", "savings"),
    )
    for per_day in (2_000, 20_000, 200_000)
]
FAULTS += [
    Fault("rare-fpr", "fairness_gap", "asian", "fpr", FAIR["rare events"]),
    Fault("correlated-features", "multivariate_drift", "all", "features", W),
]


def false_findings(stream, seed, budget):
    run = Run(stream, seed, findings={"false_per_year": budget})
    step = int(np.clip(50_000 // stream.per_day, 1, 30)) * DAY
    for start in range(MONDAY, MONDAY + YEAR, step):
        end = min(start + step, MONDAY + YEAR)
        run.feed(stream.rows(seed, start, end), end)
    return run.opened()


def flagged_windows(stream, seed, count=40):
    """How many windows a year each plain rule flags."""
    thresholds = Thresholds(stream.reference(seed))
    days = -(-int(count * WINDOW / stream.per_day) // 7) * 7 if stream.per_day < 100_000 else 1
    found = [thresholds.flags(each) for each in windows(stream.rows(seed, MONDAY, MONDAY + days * DAY))]
    per_year = 365 * stream.per_day / WINDOW
    return [np.mean([any(flag[0] == rule for flag in flags) for flags in found]) * per_year for rule in RULES]


def delay(fault, seed):
    """Predictions from the fault's start until it is named, by gapwatch and by each plain rule."""
    stream = fault.stream
    healthy = int(np.clip(40_000 / stream.per_day, 0.25, 7) * DAY)
    began = MONDAY + healthy + int(np.random.default_rng(seed).integers(0, 6 * HOUR))
    step = max(int(5000 / stream.per_day * DAY), 5 * MINUTE)
    run, found = Run(stream, seed), np.inf
    run.feed(stream.rows(seed, MONDAY, began), began)
    for start in range(began, began + 60 * step, step):
        run.feed(stream.rows(seed, start, start + step, fault.name, began), start + step)
        if named := [e for e in run.opened(began) if (e["kind"], e["group"], e["subject"]) == fault[1:4]]:
            found = (
                (datetime.fromisoformat(named[0]["time"]).timestamp() * 1000 - began) * stream.per_day / DAY
            )
            break
    thresholds, plain = Thresholds(stream.reference(seed)), dict.fromkeys(RULES, np.inf)
    for number, window in enumerate(
        windows(stream.rows(seed, began - step // 2, began + 4 * step, fault.name, began))
    ):
        for rule, group, subject in thresholds.flags(window):
            if subject == fault.subject and (group in (fault.group, "all") or fault.group == "all"):
                plain[rule] = min(plain[rule], (number + 0.5) * WINDOW)
    return [found, *plain.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["false", "delay"])
    parser.add_argument("--only", default="", help="rows whose name holds this text")
    parser.add_argument(
        "--seed", type=int, default=1000, help="the first; thresholds were set on seeds below 100"
    )
    parser.add_argument("--runs", type=int, help="model-years (default 3) or faults (default 21) per row")
    parser.add_argument("--budget", type=float, default=1.0, help="findings.false_per_year")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + (options.runs or (3 if options.table == "false" else 21)))
    if options.table == "false":
        print("| Stream | Model-years | False findings |", " | ".join(RULES), "|")
        for name, stream in FAIR.items():
            if options.only in name:
                found = [entry for seed in seeds for entry in false_findings(stream, seed, options.budget)]
                plain = " | ".join(f"{count:,.0f}" for count in flagged_windows(stream, options.seed))
                print(
                    f"| {name} | {len(seeds)} | {len(found)} | {plain} |",
                    dict(Counter(e["kind"] for e in found)),
                )
                for entry in found[:3]:
                    print("   ", entry["message"])
        return
    print("| Fault | A day | Median | Slowest | Slowest, in minutes |", " | ".join(RULES), "|")
    for fault in FAULTS:
        if options.only in fault.name:
            delays = np.array([delay(fault, seed) for seed in seeds])
            slowest, (ours, *plain) = delays[:, 0].max(), np.quantile(delays, 0.5, axis=0, method="higher")
            cells = [
                fault.stream.per_day,
                ours,
                slowest,
                slowest / fault.stream.per_day * DAY / MINUTE,
                *plain,
            ]
            print(
                f"| {fault.name} |",
                " | ".join(f"{cell:,.0f}".replace("inf", "missed") for cell in cells),
                "|",
            )


if __name__ == "__main__":
    main()
