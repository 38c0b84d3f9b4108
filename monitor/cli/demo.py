"""Run the whole daemon on a simulated stream, with no broker and no config.

A fair credit model runs at 20 simulated minutes a second. After ten seconds a new version goes out, which
refuses good applicants of one group of 6%. The overall numbers hardly show it. It is mended and breaks again
every ten minutes, for as long as the demo runs. Nothing is kept afterwards.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.cli.options import whole_number
from monitor.errors import UserError
from monitor.simulate.population import MODEL, SMALL_ATTRIBUTE, SMALL_GROUP, model_config
from monitor.times import HOUR, MINUTE, SECOND, floor_to

if TYPE_CHECKING:
    from monitor.config.settings import Settings
    from monitor.simulate.workload import Workload

SPEED = 20 * MINUTE // SECOND
PER_DAY = 72_000
# In real time.
FAULT_AFTER, FAULT_LASTS, FAULT_EVERY = 10 * SECOND, 8 * MINUTE, 10 * MINUTE


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=whole_number, help="default: 9817; 0 takes any free one")
    parser.add_argument("--seed", type=whole_number, default=0, metavar="N", help="default: 0")


def run(args: argparse.Namespace) -> None:
    from monitor.cli.terminal import say
    from monitor.daemon.clock import FastClock, wall_time
    from monitor.daemon.daemon import Daemon
    from monitor.daemon.logs import set_up_logs
    from monitor.daemon.signals import obey_signals
    from monitor.daemon.source import SimulatedSource

    workload = _workload(args.seed, floor_to(wall_time(), HOUR))
    with tempfile.TemporaryDirectory(prefix="gapwatch-demo-") as folder:
        settings = _settings(args, Path(folder), workload)
        topics, clock = settings.models[MODEL].topics, FastClock(workload.start, SPEED)
        assert topics
        daemon = Daemon(lambda: settings, clock, SimulatedSource(workload, topics, clock))
        set_up_logs(settings.log)
        obey_signals(daemon, reloadable=False)
        with daemon:
            url = daemon.server.url
            daemon.announce = lambda model, entry: _announce(entry, url)
            say("A simulated credit model, fair to every group, at 20 minutes a second.", "bold")
            group = f"{SMALL_ATTRIBUTE}={SMALL_GROUP}"
            say(f"In {FAULT_AFTER // SECOND} seconds a new version starts to fail one group of 6%: {group}.")
            say()
            say(f"  Status page  {url}/")
            say(f"  Metrics      {url}/metrics")
            say()
            say("Findings appear below. Ctrl-C stops the demo.")
            daemon.run()


def _workload(seed: int, start: int) -> Workload:
    from monitor.simulate.workload import Episode, Workload

    breaks = start + FAULT_AFTER * SPEED
    episodes = tuple(
        Episode(fault, breaks, breaks + FAULT_LASTS * SPEED, FAULT_EVERY * SPEED)
        for fault in ("tpr-drop", "feature-shift")
    )
    versions = {"version_every": FAULT_EVERY * SPEED, "version_age": (FAULT_EVERY - FAULT_AFTER) * SPEED}
    return Workload(seed, PER_DAY, start, 30 * MINUTE, episodes=episodes, **versions)


def _settings(args: argparse.Namespace, folder: Path, workload: Workload) -> Settings:
    from pydantic import ValidationError

    from monitor.config.load import explain
    from monitor.config.settings import Settings
    from monitor.simulate.oversight import FIELDS

    workload.reference().write_parquet(folder / "reference.parquet")
    model = model_config(
        topics={"predictions": "predictions", "labels": "labels"},
        fields=FIELDS,
        reference={"path": folder / "reference.parquet"},
        # Short, so that the state stops growing within the hour.
        labels={"horizon": "2d"},
        history="60d",
        limits={"versions": 2},
    )
    http = {key: value for key in ("host", "port") if (value := getattr(args, key)) is not None}
    try:
        given: dict[str, Any] = {"models": {MODEL: model}, "evaluate_every": "2s", "http": http}
        settings = Settings(**given)
    except ValidationError as error:
        raise UserError(explain(error, Settings)) from None
    # Variables that are meant for a real daemon must not lead the demo to its state or its broker.
    own = {"state_dir": folder / "state", "cluster": None, "kafka": Settings.model_fields["kafka"].default}
    return settings.model_copy(update=own)


def _announce(entry: dict[str, Any], url: str) -> None:
    from monitor.cli.terminal import say

    if entry["kind"] == "insufficient_data" or entry["version"] != "all":
        return
    opened = entry["state"] == "opened"
    say()
    say(
        f"{entry['kind']} {entry['state']}, simulated {entry['time']}", "bold red" if opened else "bold green"
    )
    say(f"  {entry['message']}")
    if opened:
        say(f"  See {url}/", "dim")
