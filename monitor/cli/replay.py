"""Run files of past predictions and labels through the monitor, in event time.

It shows what `gapwatch run` would have found, and when. It never touches the daemon's state. Files are
CSV, JSON Lines or Parquet, gzipped or not, and their columns are named as the events' fields are.
"""

import argparse
from pathlib import Path

from monitor.cli.options import add_config, add_model, add_results, chosen_model, positive_duration
from monitor.errors import UserError
from monitor.times import HOUR, moment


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
    add_results(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.cli import results
    from monitor.cli.terminal import progress, say
    from monitor.config.load import load_settings
    from monitor.engine import offline
    from monitor.files.read import read_events

    settings = load_settings(args.config)
    name, config = chosen_model(settings, args.model)
    with progress("Reading"):
        predictions = read_events(args.predictions, config, "predictions", need_groups=not args.labels)
        labels = read_events(args.labels, config, "labels") if args.labels else None
    results.warn_of_losses(args.predictions, predictions)
    if labels:
        results.warn_of_losses(args.labels, labels)
    if predictions.frame.is_empty():
        raise UserError(f"{args.predictions}: there are no usable predictions")
    read = f"{predictions.read:,} predictions" + (f" and {labels.read:,} labels" if labels else "")
    with progress("Replaying", predictions.read + (labels.read if labels else 0)) as advance:
        model = offline.replay(name, config, predictions, labels, step=args.step, progress=advance)
        samples = model.evaluate(settings.privacy.min_count or 0)
    results.warn_of_unknown_classes(samples, "`positive`, `negative` and `values` in the config")
    changes = results.finding_changes(name, model)
    if args.metrics:
        results.write_metrics(args.metrics, samples)
    if args.findings:
        results.write_findings(args.findings, changes)
    say(f"{name}: {read}, up to {moment(model.now)}.")
    say()
    longest = max(config.windows, key=config.window_lengths.__getitem__)
    results.show_statistics(samples, longest, intersections=args.intersections)
    results.show_findings(changes)
