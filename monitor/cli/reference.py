"""Show what drift is measured against, or replace it after retraining. The daemon may be running.

  gapwatch reference --config gapwatch.yaml
  gapwatch reference replace validation.csv --config gapwatch.yaml
  gapwatch reference replace --from 2027-03-01 --to 2027-03-07 --version v8 --config gapwatch.yaml
  gapwatch reference replace --learn --config gapwatch.yaml

Run it where the state directory is, as the daemon's user. Replacing restarts the drift statistics and closes
their findings. Waiting predictions, label statistics and fairness findings are kept.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.cli.options import add_config, add_model, chosen_model, positive_duration
from monitor.errors import UserError
from monitor.times import DAY, SECOND, moment

if TYPE_CHECKING:
    from monitor.config.model import ModelConfig
    from monitor.config.settings import Settings
    from monitor.decode.events import Events
    from monitor.reference.summary import Summary

_TITLES = {"selection": "Selected", "prevalence": "Base rate", "tpr": "TPR", "fpr": "FPR"}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=["show", "replace"], default="show", help="default: show")
    add("file", type=Path, nargs="?", metavar="FILE", help="predictions, with labels if you have them")
    add_config(parser)
    add_model(parser)
    add("--json", action="store_true", help="print JSON, with every bin, in place of tables")
    add = parser.add_argument_group("replace").add_argument
    add("--from", dest="start", type=_start, metavar="TIME", help="a span of Kafka, from this day or time")
    add("--to", dest="end", type=_end, metavar="TIME", help="a day counts in full (default: now)")
    add("--last", type=positive_duration, metavar="LENGTH", help="or a span that ends now, such as 7d")
    add("--version", metavar="NAME", help="only this model version's part of the span")
    add("--learn", action="store_true", help="learn it from the events to come")
    add("--no-labels", action="store_true", help="leave the outcomes out")
    add("--dry-run", action="store_true", help="show the new reference, and change nothing")
    add("--force", action="store_true", help="take it even if it is small or incomplete")


def run(args: argparse.Namespace) -> None:
    from monitor.cli.terminal import say
    from monitor.config.load import load_settings

    _check_usage(args)
    settings = load_settings(args.config)
    name, _ = chosen_model(settings, args.model)
    if args.action == "replace":
        _replace(args, settings, name)
    if args.action == "replace" and settings.cluster and not args.dry_run:
        say(
            "Replaced. `gapwatch reference` shows it once the shards have tallied their rows anew.",
            stderr=True,
        )
    elif not args.dry_run:
        _show(_present(settings, name), args.json)


def _present(settings: Settings, name: str) -> Summary:
    from monitor.daemon.stored import stored_model
    from monitor.reference.summary import summarise
    from monitor.state.access import require_state

    require_state(settings.store_dir)
    with stored_model(settings.store_dir, name) as model:
        return summarise(model, settings.privacy.served_min_count)


def _replace(args: argparse.Namespace, settings: Settings, name: str) -> None:
    from monitor.cli.terminal import say, warn
    from monitor.reference import handover, summary
    from monitor.state.access import require_own_state

    config, present = settings.models[name], _present(settings, name)
    if not args.dry_run:
        require_own_state(settings.store_dir)
    events, source = (None, "learnt") if args.learn else _new_rows(args, settings, name)
    if events is not None:
        model = summary.tried(name, config, events, source)
        if args.dry_run:
            _show(summary.summarise(model, settings.privacy.served_min_count), args.json)
        tried = summary.summarise(model)
        # The old reference cannot be had back, and a poor one raises false findings.
        problems = list(_problems(config, events, tried, present, from_stream=not args.file))
        if problems and not (args.force or args.dry_run):
            raise UserError("\n".join([*problems, "Nothing was changed. --force takes it as it is."]))
        if present["labelled"] and not tried["labelled"]:
            problems.append("It has no labels, so performance and estimated gaps have nothing to go by.")
        for problem in problems:
            warn(problem)
    if args.dry_run:
        say("Nothing was changed.", stderr=True)
        return
    say("Replacing the reference. With many predictions waiting, this takes a while.", stderr=True)
    handover.replace(settings, name, events, source)


def _check_usage(args: argparse.Namespace) -> None:
    span = args.start is not None or args.last is not None
    sources = bool(args.file) + (args.start is not None) + (args.last is not None) + args.learn
    if args.action == "show":
        if sources or any((args.end, args.version, args.no_labels, args.dry_run, args.force)):
            raise UserError("these options are for `gapwatch reference replace`")
    elif sources != 1:
        raise UserError("replace it with one of: a FILE, --from, --last or --learn")
    elif args.end is not None and (args.start is None or args.end <= args.start):
        raise UserError("--to needs a --from that is earlier")
    elif args.version and not span:
        raise UserError("--version is for a span of Kafka")
    elif args.no_labels and args.learn:
        raise UserError("--no-labels is for a FILE or a span of Kafka")


def _new_rows(args: argparse.Namespace, settings: Settings, name: str) -> tuple[Events, str]:
    from monitor.auditing import losses
    from monitor.cli.terminal import progress, warn
    from monitor.files.read import read_events
    from monitor.reference.stream import read_span

    config = settings.models[name]
    if args.file:
        events = read_events(args.file, config, "predictions", need_ids=False, model_name=name)
        source = args.file.name
    elif config.topics is None:
        raise UserError(f"{name} has no `topics` to read a span from")
    else:
        now = time.time_ns() // 1_000_000
        start = now - args.last if args.last else args.start
        with progress("Reading Kafka"):
            events = read_span(settings, name, start, args.end or now, now, args.version)
        # What was found, since Kafka may have forgotten the start of the span.
        first, last = (moment(int(it)) for it in _extent(events))
        source = f"the stream from {first} to {last}" + f", version {args.version}" * bool(args.version)
    for loss in losses(events):
        warn(f"{args.file or 'Kafka'}: {loss}")
    if events.frame.is_empty():
        raise UserError(f"{source}: there are no usable rows")
    if args.no_labels:
        events.frame = events.frame.drop("label", strict=False)
    return events, source


def _extent(events: Events) -> tuple[int, int]:
    times = events.frame["time"].to_numpy()
    return times.min(), times.max()


def _problems(
    config: ModelConfig, events: Events, tried: Summary, present: Summary, *, from_stream: bool
) -> Iterator[str]:
    from monitor.engine.reference import LABELLED
    from monitor.onboarding.draft import LEAST_REFERENCE_ROWS

    rows, labelled = tried["rows"], tried["labelled"]
    if rows < LEAST_REFERENCE_ROWS:
        yield f"With {rows:,} rows, under {LEAST_REFERENCE_ROWS:,}, only gross drift would show."
    scored = any(it["column"] == "score" for it in present["columns"])
    filled = {it["column"] for it in tried["columns"] if it["missing"] < 1}
    if empty := [name for name in ["score"] * scored + list(config.features) if name not in filled]:
        yield f"It has no values of {', '.join(empty)}, so any value would be drift."
    if not from_stream:
        return
    if default := config.labels.default:
        if (settled := int(_extent(events)[1]) + default.after) > time.time() * SECOND:
            yield (
                f"Its outcomes are not all known until {moment(settled)}, and would be taken for "
                f"{default.value}. Give an earlier span, or a FILE."
            )
    elif 0 < labelled < LABELLED * rows:
        yield (
            f"Only {labelled:,} of its {rows:,} predictions have a label. Later ones are not added, and "
            "early ones are often of one kind. Give an earlier span, or --no-labels."
        )


def _show(summary: Summary, as_json: bool) -> None:
    from monitor.cli.terminal import say, table

    if as_json:
        print(json.dumps(summary, indent=2))
        return
    say(f"The reference of {summary['model']}", "bold")
    say(
        f"Source  {summary['source']}"
        + (" from {} to {}".format(*summary["span"]) if summary["span"] else "")
    )
    if summary["replaced"]:
        say(f"Since   {summary['replaced']}")
    if summary["labelled"] is None:
        say(f"Rows    {summary['rows']:,} so far; their labels are counted once the bins are fixed")
    else:
        say(f"Rows    {summary['rows']:,}, of which {summary['labelled']:,} have a label")
    if not summary["frozen"]:
        say("It is still being learnt. Drift raises no findings until that is done.", "yellow")
    if summary["one_sided"]:
        say("Only one decision gets labels, so base rates and error rates cannot be known.", "yellow")
    say()
    if summary["groups"]:
        header = ["Attribute", "Group", "Rows", "Labelled", *(_TITLES.get(it, it) for it in summary["rates"])]
        table("Groups", header, (_group_row(it, summary["rates"]) for it in summary["groups"]), left=2)
    if summary["columns"]:
        table("Columns", ["Column", "Values", "Missing"], map(_column_row, summary["columns"]), left=2)


def _group_row(group: dict[str, Any], names: list[str]) -> list[str]:
    form = ",.5g" if "mae" in names else ".1%"
    rates = ("–" if group[rate] is None else format(group[rate], form) for rate in names)
    name = group["group"] + " (baseline)" * group["baseline"]
    return [group["attribute"], name, f"{group['rows']:,}", f"{group['labelled']:,}", *rates]


def _column_row(column: dict[str, Any]) -> list[str]:
    if column["type"] == "numeric":
        values = (
            "{:,.6g} to {:,.6g}".format(*(round(it, 99) for it in column["range"])) if column["range"] else ""
        )
    else:
        bins = [f"{it['bin']} {it['share']:.0%}" for it in column["bins"] if it["share"]]
        values = ", ".join(bins[:5]) + f" and {len(bins) - 5} more" * (len(bins) > 5)
    return [column["column"], values, f"{column['missing']:.1%}"]


def _start(text: str) -> int:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("write 2027-03-01 or 2027-03-01T14:00, in UTC") from None
    return max(round(when.replace(tzinfo=when.tzinfo or UTC).timestamp() * SECOND), 0)


def _end(text: str) -> int:
    return _start(text) + DAY * (len(text) <= len("2027-03-01"))
