"""Compare groups in one file of labelled predictions. It needs no config, ids or times.

  gapwatch audit scores.csv --label repaid --score probability --group sex race
  gapwatch audit compas.csv --label two_year_recid --score decile_score --threshold 5 \\
      --favourable negative --group race --baseline race=Caucasian

The file is CSV, JSON Lines or Parquet, gzipped or not.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.cli.options import add_results
from monitor.errors import UserError
from monitor.words import folded

if TYPE_CHECKING:
    from monitor.catalogue import Samples
    from monitor.config.model import ModelConfig

# No file has a column of this name, so one that happens to be called `prediction` is not read by chance.
_NO_COLUMN = "no such column"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--label", required=True, metavar="COL", help="the true outcome")
    add("--score", metavar="COL", help="the model's score")
    add("--prediction", metavar="COL", help="the model's decision; give this, --score or both")
    add("--group", required=True, nargs="+", action="extend", metavar="COL", help="the protected attributes")
    add("--threshold", type=float, metavar="X", help="scores from X up are positive (default: 0.5)")
    add("--positive", default="1", metavar="V", help="the positive class (default: 1, true or yes)")
    add("--positive-prediction", metavar="V", help="the same, where decisions spell it differently")
    add("--favourable", choices=["positive", "negative"], default="positive", help="the decision people want")
    add("--high-score", choices=["positive", "negative"], default="positive", help="what a high score means")
    add("--baseline", action="append", default=[], metavar="COL=GROUP", help="default: the largest group")
    add("--edges", action="append", default=[], metavar="COL=X,Y", help="cut a numeric attribute into bands")
    add("--criteria", nargs="+", metavar="NAME", help="which gaps are findings (default: equalized_odds)")
    add_results(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.cli import results
    from monitor.cli.terminal import progress
    from monitor.engine import offline
    from monitor.files.read import read_events

    config = _config(args)
    with progress("Auditing"):
        try:
            events = read_events(args.file, config, "predictions", need_ids=False, need_labels=True)
        except UserError as error:
            raise UserError(re.sub(rf" or `{_NO_COLUMN}`|`{_NO_COLUMN}` or ", "", str(error))) from None
        results.warn_of_losses(args.file, events)
        for role in ("score", "prediction"):
            if (column := getattr(args, role)) and role not in events.frame.columns:
                raise UserError(f"{args.file}: there is no column `{column}`")
        if events.frame.is_empty():
            raise UserError(f"{args.file}: there are no usable rows")
        model = offline.audit(config, events)
        samples = model.evaluate()
    _check_names(args, config, samples)
    results.warn_of_unknown_classes(samples, "--positive and --positive-prediction")
    changes = results.finding_changes("audit", model)
    if args.metrics:
        results.write_metrics(args.metrics, samples)
    if args.findings:
        results.write_findings(args.findings, changes)
    results.show_statistics(samples, "all", intersections=args.intersections)
    results.show_findings(changes)


def _check_names(args: argparse.Namespace, config: ModelConfig, samples: list[Samples]) -> None:
    """A class or group that the file does not have is a typing error, and would give an empty answer."""
    from monitor.cli.results import total

    everyone = {"version": "all", "attribute": "all"}
    for stream, outcomes, column, option in (
        ("predictions", ("tp", "fp"), args.prediction, "--positive-prediction"),
        ("labels", ("tp", "fn"), args.label, "--positive"),
    ):
        unknown = total(samples, "rejected_events_total", stream=stream, reason="unknown_class")
        if unknown and not any(total(samples, "confusion", outcome=it, **everyone) for it in outcomes):
            raise UserError(f"{args.file}: no `{column}` is the positive class; name that with {option}")
    rows = (row for each in samples if each.metric.name == "gapwatch_window_predictions" for row in each)
    present = {(labels["attribute"], folded(labels["group"])) for labels, count in rows if count}
    for name, group in config.groups.items():
        if group.baseline is not None and (name, folded(group.baseline)) not in present:
            raise UserError(f"--baseline: no row's `{name}` is `{group.baseline}`")


def _config(args: argparse.Namespace) -> ModelConfig:
    from pydantic import ValidationError

    from monitor.config.load import explain
    from monitor.config.model import ModelConfig

    if not args.score and not args.prediction:
        raise UserError("say what the model said: give --score COL or --prediction COL")
    groups: dict[str, dict[str, Any]] = {column: {} for column in args.group}
    for option in ("baseline", "edges"):
        for text in getattr(args, option):
            column, _, value = text.partition("=")
            if column not in groups or not value:
                raise UserError(f"--{option} {text}: write COL=..., with one of {', '.join(groups)}")
            groups[column][option] = value.split(",") if option == "edges" else value
    columns = {"score": args.score, "prediction": args.prediction, "version": None, "timestamp": None}
    config = {
        "fields": {role: column or _NO_COLUMN for role, column in columns.items()} | {"label": args.label},
        "positive": {"label": args.positive, "prediction": args.positive_prediction or args.positive},
        "favourable": args.favourable,
        "high_score": args.high_score,
        "threshold": args.threshold,
        "groups": groups,
        "fairness": {"criteria": args.criteria} if args.criteria else {},
    }
    try:
        return ModelConfig.model_validate(config)
    except ValidationError as error:
        raise UserError(explain(error, ModelConfig)) from None
