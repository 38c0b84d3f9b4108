"""What `replay` and `audit` print and write once a model has seen its files."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.cli.options import output_file
from monitor.errors import FindingsOpen, UserError

if TYPE_CHECKING:
    from monitor.catalogue import Samples
    from monitor.decode.events import Events
    from monitor.engine.model import Model
    from monitor.pages.view import View

_OUTPUTS = ("report", "metrics", "findings")


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--report", type=output_file, metavar="OUT.html", help="write one self-contained page, with plots")
    add("--metrics", type=output_file, metavar="OUT.prom", help="write what /metrics would show")
    add("--findings", type=output_file, metavar="OUT.jsonl", help="write each finding's opening and closing")
    add("--fail-on-finding", action="store_true", help="exit with status 3 if anything was found")
    add("--intersections", action="store_true", help="list intersections of groups in the tables too")


def check_outputs(args: argparse.Namespace, *inputs: Path | None) -> None:
    taken = {path.resolve() for path in inputs if path}
    for option in _OUTPUTS:
        if (path := getattr(args, option)) and not path.is_char_device():
            if path.resolve() in taken:
                raise UserError(f"--{option} {path}: this command reads or writes that file already")
            taken.add(path.resolve())


def warn_of_losses(path: Path, events: Events) -> None:
    from monitor.auditing import losses
    from monitor.cli.terminal import warn

    for loss in losses(events):
        warn(f"{path}: {loss}")


def conclude(
    args: argparse.Namespace,
    model: Model,
    samples: Sequence[Samples],
    view: View,
    write_report: Callable[[Path], None],
) -> None:
    from monitor.cli import summary
    from monitor.cli.terminal import say
    from monitor.export.exposition import render
    from monitor.pages.findings import alarms
    from monitor.pages.status import counted

    if args.metrics:
        args.metrics.write_bytes(render(samples))
    if args.findings:
        changes = (it for it in model.journal.entries() if it.get("state") in ("opened", "closed"))
        lines = (json.dumps({key: value for key, value in it.items() if key != "what"}) for it in changes)
        args.findings.write_text("".join(line + "\n" for line in lines))
    if args.report:
        write_report(args.report)
    try:
        summary.show(view, intersections=args.intersections)
        if written := [str(path) for option in _OUTPUTS if (path := getattr(args, option))]:
            say(f"Wrote {', '.join(written)}.", "dim")
    finally:  # a gate must fail even when `head` has closed the pipe
        if args.fail_on_finding and (found := alarms(view.findings)):
            raise FindingsOpen(f"{counted(len(found), 'finding')}, and --fail-on-finding is set")
