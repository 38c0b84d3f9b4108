"""Inspect the daemon's state, back it up while the daemon runs, restore a backup, or found a cluster on it.

  gapwatch state inspect --config gapwatch.yaml
  gapwatch state backup /backups/2027-03-01 --config gapwatch.yaml
  gapwatch state restore /backups/2027-03-01 --config gapwatch.yaml
  gapwatch state share --config cluster.yaml

A backup is a folder that serves as a state directory. To restore, stop the daemon. It then reads Kafka from
the backup's offsets, so nothing is lost that Kafka still has.

`share` copies a single worker's state into the topics of the config's `cluster`, which must be new. The
single worker may go on running. Start the cluster's workers afterwards.
"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.errors import UserError
from monitor.times import iso

if TYPE_CHECKING:
    from monitor.config.settings import Settings


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    actions = ["inspect", "backup", "restore", "share"]
    add("action", nargs="?", choices=actions, default="inspect", help="default: inspect")
    add("backup", type=Path, nargs="?", metavar="BACKUP", help="the folder to make, to restore or to inspect")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", type=Path, metavar="FILE", help="the daemon's config")
    source.add_argument("--state", type=Path, metavar="DIR", help="or its state directory")
    add("--json", action="store_true", help="print JSON in place of tables")


def run(args: argparse.Namespace) -> None:
    from monitor.cli.terminal import progress, say
    from monitor.config.load import load_settings
    from monitor.state.backup import back_up, restore

    settings = load_settings(args.config) if args.config else None
    if args.action == "share":
        _share(settings)
        return
    if settings and settings.cluster and args.action != "inspect":
        raise UserError(
            "a cluster's state is in its Kafka topics; a worker's folder holds only a copy of a part"
        )
    folder = settings.store_dir if settings else args.state
    if args.action != "inspect" and not args.backup:
        raise UserError(f"name the backup's folder: gapwatch state {args.action} BACKUP")
    if not folder and (args.action != "inspect" or not args.backup):
        raise UserError("say which state: give --config FILE or --state DIR")
    if args.action == "backup":
        with progress("Backing up") as advance:
            back_up(folder, args.backup, advance)
        say(f"Backed {folder} up to {args.backup}.", "green", stderr=True)
    elif args.action == "restore":
        with progress("Restoring") as advance:
            aside = restore(args.backup, folder, advance)
        say(f"Restored {args.backup} to {folder}. Start the daemon.", "green", stderr=True)
        if aside:
            say(f"What was there is now in {aside}. Delete that once all is well.", stderr=True)
    facts = _facts(folder if args.action == "restore" else args.backup or folder)
    if args.json:
        print(json.dumps(facts, indent=2))
    else:
        _show(facts)


def _share(settings: "Settings | None") -> None:
    from monitor.cli.terminal import progress, say
    from monitor.cluster.seed import seed
    from monitor.daemon.pipeline import check_runnable
    from monitor.state.access import require_own_state

    if not settings or not settings.cluster:
        raise UserError(
            "give --config FILE, with the same `models` and `state_dir`, and `cluster: {name: NAME}`"
        )
    check_runnable(settings)
    require_own_state(settings.state_dir)
    with progress("Sharing") as advance:
        seed(settings, advance)
    say(f"The cluster {settings.cluster.name} has the state of {settings.state_dir}.", "green", stderr=True)
    say("Start its workers, and stop the single one.", stderr=True)


def _facts(folder: Path) -> dict[str, Any]:
    from contextlib import closing

    from monitor.engine.engine import Engine
    from monitor.state.access import require_state
    from monitor.state.rocks import FORMAT_VERSION, RocksStore

    require_state(folder)
    with closing(RocksStore(folder, read_only=True)) as store:
        engine = Engine.as_stored(store)
        models = {
            name: {
                "event_time": iso(model.now) if model.now else None,
                "read": {
                    stream: model.state.intake.read.get(stream, 0) for stream in model.ledger.state.waiting
                },
                "waiting": model.ledger.state.waiting,
                "records": model.ledger.state.records,
                "reference": model.reference.state.source,
                "open_findings": sum(it.key.kind != "insufficient_data" for it in model.book.state.open),
            }
            for name, model in engine.models.items()
        }
        topics = (engine.checkpoint or {}).get("offsets") or {}
        offsets = {name: topic["offsets"] for name, topic in topics.items()}
        about = {"path": str(folder), "format": FORMAT_VERSION, "bytes": store.size()}
    return about | {"models": models, "offsets": offsets}


def _show(facts: dict[str, Any]) -> None:
    from monitor.cli.terminal import say, size, table

    say(f"{facts['path']}: format {facts['format']}, {size(facts['bytes'])}")
    say()
    rows = []
    for name, it in facts["models"].items():
        counts = *(it["read"][stream] for stream in ("predictions", "labels")), it["waiting"]["predictions"]
        figures = (f"{count:,}" for count in (*counts, it["open_findings"]))
        rows.append([name, it["event_time"] or "–", *figures])
    header = ["Model", "Event time", "Predictions", "Labels", "Awaiting labels", "Findings"]
    table("Models, as of the last commit", header, rows, left=2)
    rows = [
        [topic, " ".join(f"{number}:{offsets[number]}" for number in sorted(offsets, key=int))]
        for topic, offsets in facts["offsets"].items()
    ]
    if rows:
        table("Where reading goes on", ["Topic", "Partition:offset"], rows, left=2)
