"""Say what closing a gap would take and cost: thresholds per group, or weights for retraining.

  gapwatch advise loans.csv --label repaid --score fico --group race --break-even 0.82
  gapwatch advise --config gapwatch.yaml --group race --window 30d
  gapwatch advise train.csv --label hired --group sex --reweigh weighted.csv

It reads a file as `audit` does, or with --config the daemon's state, running or not. It changes neither
a model nor the state.
"""

from __future__ import annotations

import argparse
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.cli.options import (
    add_groups,
    add_model,
    chosen_groups,
    chosen_model,
    output_file,
    positive_duration,
    whole_number,
)
from monitor.errors import UserError
from monitor.times import moment, spell

if TYPE_CHECKING:
    from monitor.advise.advice import Advice
    from monitor.config.model import ModelConfig

_FILE_OPTIONS = ("label", "score", "prediction", "weight", "threshold", "positive", "positive_prediction")
_FILE_OPTIONS_TOO = ("favourable", "high_score", "edges", "reweigh")


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, nargs="?", metavar="FILE")
    add_groups(parser, required=False)
    add(
        "--break-even",
        type=_chance,
        default=0.5,
        metavar="P",
        help="the chance of a positive at which accepting pays (default: 0.5, which maximises accuracy)",
    )
    add("--min-count", type=whole_number, metavar="N", help="leave out groups with fewer labelled cases")
    add("--json", action="store_true", help="print JSON in place of tables")
    add("--report", "--plot", type=output_file, metavar="OUT.html", help="write one page, with plots")
    add = parser.add_argument_group("from FILE").add_argument
    add("--label", metavar="COL", help="the true outcome")
    add("--score", metavar="COL", help="the model's score")
    add("--weight", metavar="COL", help="how many cases a row stands for")
    add("--prediction", metavar="COL", help="today's decisions, to compare with")
    add("--threshold", type=float, metavar="X", help="or today's threshold (default: 0.5, for probabilities)")
    add("--positive", metavar="V", help="the positive class (default: 1, true or yes)")
    add("--positive-prediction", metavar="V", help="the same, where decisions spell it differently")
    add("--favourable", choices=["positive", "negative"], help="the decision people want (default: positive)")
    add("--high-score", choices=["positive", "negative"], help="what a high score means (default: positive)")
    add("--reweigh", type=output_file, metavar="OUT", help="write FILE with a column of training weights")
    add("--config", type=Path, metavar="FILE", help=argparse.SUPPRESS)
    add = parser.add_argument_group("from the daemon's state, with --config FILE").add_argument
    add("--window", type=positive_duration, metavar="TIME", help="default: the config's longest")
    add_model(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.advise.tables import CAUTION, tables
    from monitor.cli.terminal import say, table, warn

    if bool(args.file) == bool(args.config):
        raise UserError("give either a FILE or --config")
    advice = _from_file(args) if args.file else _from_state(args)
    if args.report:
        from monitor.advise.page import render

        args.report.write_text(render(advice), encoding="utf-8")
    if args.json:
        print(json.dumps(advice, indent=2, allow_nan=False))
    else:
        for title, header, rows, left in tables(advice):
            if header:
                table(title, header, rows, left=left)
            else:
                say(title, "bold")
                say()
        if "policies" in advice:
            say(CAUTION)
    for note in advice["notes"]:
        warn(note)


def _from_file(args: argparse.Namespace) -> Advice:
    from monitor.advise import advice, histograms, reweighing
    from monitor.cli.results import warn_of_losses
    from monitor.cli.terminal import warn
    from monitor.files.read import read_events, read_table

    if not args.label or not args.group or not (args.score or args.reweigh):
        raise UserError("with a FILE, give --label, --group and --score; --reweigh alone needs no score")
    if args.reweigh and (
        not args.file.is_file() or (args.reweigh.exists() and args.reweigh.samefile(args.file))
    ):
        raise UserError("--reweigh reads FILE twice and writes another; give a plain file, and a new name")
    config = _config(args)
    events = read_events(args.file, config, "predictions", need_ids=False, need_labels=True)
    for role in ("score", "prediction"):
        if (column := getattr(args, role)) and role not in events.frame.columns:
            raise UserError(f"{args.file}: there is no column `{column}`")
    warn_of_losses(args.file, events)
    people = histograms.people_of(events, config)
    if lost := events.frame.height - len(people.row):
        warn(f"{args.file}: left out {lost:,} rows whose label is missing, or whose class is a third one.")
    if args.score:
        probabilities = events.frame["score"].is_between(0, 1).all()
        decided = bool(args.prediction) or args.threshold is not None or probabilities
        counted = histograms.from_people(
            people, high_is_positive=config.high_score == "positive", decided=decided
        )
        result = advice.advise(
            counted,
            args.break_even,
            config.favourable,
            min_count=args.min_count or 0,
            weighted=bool(args.weight),
        )
    else:
        result = {"attribute": people.attribute, "notes": []}
    # Weights need no score, and so come from all the labelled rows.
    result["reweighing"] = advice.reweighing(people.groups, reweighing.totals_of(people))
    if args.reweigh:
        reweighing.write_table(reweighing.with_weights(read_table(args.file), people), args.reweigh)
    return {"source": args.file.name} | result


def _config(args: argparse.Namespace) -> ModelConfig:
    from pydantic import ValidationError

    from monitor.advise.histograms import WEIGHT
    from monitor.config.load import explain
    from monitor.config.model import DEFAULT_THRESHOLD, ModelConfig

    # A row needs a score or a decision. For weights alone, its label may stand in.
    prediction = args.prediction or (None if args.score else args.label)
    columns = {"label": args.label, "score": args.score, "prediction": prediction, "timestamp": None}
    positive = args.positive or "1"
    config = {
        "fields": {role: column or f"(no {role})" for role, column in columns.items()},
        "positive": {"label": positive, "prediction": args.positive_prediction or positive},
        "favourable": args.favourable or "positive",
        "high_score": args.high_score or "positive",
        "threshold": DEFAULT_THRESHOLD if args.threshold is None else args.threshold,
        "groups": chosen_groups(args),
        "features": {WEIGHT: {"type": "numeric", "field": args.weight}} if args.weight else {},
    }
    try:
        return ModelConfig.model_validate(config)
    except ValidationError as error:
        raise UserError(explain(error, ModelConfig)) from None


def _from_state(args: argparse.Namespace) -> Advice:
    from monitor.advise import advice, histograms
    from monitor.config.load import load_settings
    from monitor.engine.stored import stored_model

    for option in (*_FILE_OPTIONS, *_FILE_OPTIONS_TOO):
        if getattr(args, option) not in (None, []):
            raise UserError(f"--{option.replace('_', '-')} is for a FILE, and does not go with --config")
    settings = load_settings(args.config)
    name, config = chosen_model(settings, args.model)
    if not args.group and len(config.groups) > 1:
        raise UserError(f"give --group with one or more of: {', '.join(config.groups)}")
    window = args.window or max(config.window_lengths.values())
    with stored_model(settings.state_dir, name) as model:
        counted = histograms.from_model(model, args.group or list(config.groups), window)
    least = settings.privacy.served_min_count if args.min_count is None else args.min_count
    source = f"{name}, labels of the {spell(window)} up to {moment(model.now)}"
    return {"source": source} | advice.advise(
        counted, args.break_even, model.config.favourable, min_count=least
    )


def _chance(text: str) -> float:
    try:
        chance = float(text)
    except ValueError:
        chance = math.nan
    if not 0 < chance < 1:
        raise argparse.ArgumentTypeError("must lie between 0 and 1, such as 0.82")
    return chance
