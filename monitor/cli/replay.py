"""Run files of past predictions and labels through the monitor, in event time.

It shows what `gapwatch run` would have found, and when. It never touches the daemon's state. Files are
CSV, JSON Lines or Parquet, gzipped or not, and their columns are named as the events' fields are.
"""

import argparse
from pathlib import Path

from monitor.cli import results
from monitor.cli.options import add_config, add_model, chosen_model, positive_duration
from monitor.errors import UserError
from monitor.times import DAY, HOUR, moment


def arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add = parser.add_argument
    add("--predictions", type=Path, required=True, metavar="FILE", help="may have a column of labels")
    add("--labels", type=Path, metavar="FILE", help="labels by id, each known from its timestamp on")
    add_model(parser)
    add(
        "--step",
        type=positive_duration,
        default=HOUR,
        metavar="TIME",
        help="between evaluations (default: 1h)",
    )
    results.arguments(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.auditing import losses, unknown_classes
    from monitor.cli.terminal import progress, say, warn
    from monitor.config.load import load_settings
    from monitor.engine import offline
    from monitor.files.read import read_events
    from monitor.pages import report
    from monitor.pages.capture import view_of
    from monitor.pages.figures import Figures
    from monitor.pages.findings import open_during

    results.check_outputs(args, args.config, args.predictions, args.labels)
    settings = load_settings(args.config)
    name, config = chosen_model(settings, args.model)
    min_count = settings.privacy.min_count or 0
    with progress("Reading"):
        predictions = read_events(
            args.predictions, config, "predictions", need_groups=not args.labels, model_name=name
        )
        labels = read_events(args.labels, config, "labels", model_name=name) if args.labels else None
    files = [(args.predictions, predictions), *([(args.labels, labels)] if labels else ())]
    warnings = [f"{path.name}: {loss}" for path, events in files for loss in losses(events)]
    for warning in warnings:
        warn(warning)
    if predictions.frame.is_empty():
        raise UserError(f"{args.predictions}: there are no usable predictions")
    timed = bool(predictions.frame["timed"].any())
    with progress("Replaying", sum(events.read for _, events in files)) as advance:
        model = offline.replay(name, config, predictions, labels, step=args.step, progress=advance)
        samples = model.evaluate(min_count)
    longest = max(config.windows, key=config.window_lengths.__getitem__)
    window = model.window(longest, model.windows()[longest], min_count=min_count)
    findings = open_during(model.journal.entries(), 0, model.now + DAY)
    view = view_of(model, window, Figures(samples), findings, model.now)
    for warning in unknown_classes(view, "`positive`, `negative` and `values` in the config"):
        warn(warning)
        warnings.append(warning)
    read = " and ".join(f"{events.read:,} {events.stream}" for _, events in files)
    say(f"{name}: {read}, " + (f"up to {moment(model.now)}." if timed else "taken as a second apart."))
    say()

    def write_report(path: Path) -> None:
        source = " and ".join(file.name for file, _ in files)
        path.write_bytes(report.of_replay(model, min_count, source, warnings, timed=timed).html())

    results.conclude(args, model, samples, view, write_report)
