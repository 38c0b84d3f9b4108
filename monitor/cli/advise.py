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
import re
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
from monitor.words import OVERFLOW

if TYPE_CHECKING:
    from monitor.advise.advice import Advice
    from monitor.config.model import ModelConfig
    from monitor.decode.events import Events

_FILE_OPTIONS = (
    *("label", "score", "prediction", "weight", "threshold", "positive", "positive_prediction"),
    *("favourable", "high_score", "edges", "reweigh"),
)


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
    add("--prediction", metavar="COL", help="today's decisions: to compare with, or in place of a score")
    add("--threshold", type=float, metavar="X", help="or today's threshold (default: 0.5, for probabilities)")
    add("--positive", metavar="V", help="the positive class (default: 1, true or yes)")
    add("--positive-prediction", metavar="V", help="the same, where decisions spell it differently")
    add("--favourable", choices=["positive", "negative"], help="the decision people want (default: positive)")
    add("--high-score", choices=["positive", "negative"], help="what a high score means (default: positive)")
    add("--reweigh", type=output_file, metavar="OUT", help="write FILE with a column of training weights")
    add = parser.add_argument_group("from the daemon's state").add_argument
    add("--config", type=Path, metavar="FILE", help="the daemon's config")
    add("--window", type=positive_duration, metavar="TIME", help="default: the config's longest")
    add_model(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.advise.tables import CAUTION, tables
    from monitor.cli.terminal import say, table, warn

    if bool(args.file) == bool(args.config):
        raise UserError("give either a FILE or --config")
    if args.file and (args.window or args.model):
        raise UserError("--window and --model go with --config, and not with a FILE")
    paths = [path.resolve() for path in (args.file or args.config, args.report, args.reweigh) if path]
    if len(set(paths)) < len(paths):
        raise UserError("that would overwrite the input or another output; give each file its own name")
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
    from monitor.auditing import losses
    from monitor.cli.terminal import say, warn
    from monitor.files.read import read_table

    if not args.label or not args.group or not (args.score or args.prediction or args.reweigh):
        raise UserError("with a FILE, give --label, --group, and --score, --prediction or --reweigh")
    if args.reweigh and args.file.exists() and not args.file.is_file():
        raise UserError("--reweigh reads FILE twice, so it must be a plain file")
    config = _config(args)
    events = _read(args.file, config)
    for role in ("score", "prediction"):
        if (column := getattr(args, role)) and role not in events.frame.columns:
            raise UserError(f"{args.file}: there is no column `{column}`")
    for loss in losses(events):
        warn(f"{args.file}: {loss}")
    people = histograms.people_of(events, config)
    if lost := events.frame.height - len(people.row):
        warn(f"{args.file}: left out {lost:,} rows whose label is missing, or whose class is a third one.")
    if any(OVERFLOW in group for group in people.groups):
        warn(f"Groups past the first {config.limits.groups} count as {OVERFLOW}. Cut a number with --edges.")
    if args.score or args.prediction:
        decided = (
            args.prediction or args.threshold is not None or events.frame["score"].is_between(0, 1).all()
        )
        rising = config.high_score == "positive" or not args.score
        counted = histograms.from_people(people, high_is_positive=rising, decided=bool(decided))
        result = advice.advise(
            counted,
            args.break_even,
            config.favourable,
            min_count=args.min_count or 0,
            weighted=bool(args.weight),
        )
    else:
        result = {"attribute": people.attribute, "notes": []}
    if args.reweigh and "policies" in result:
        # Weights need no score, and so come from all the labelled rows.
        config = _config(argparse.Namespace(**vars(args) | {"score": None, "prediction": None}))
        events = _read(args.file, config)
        people = histograms.people_of(events, config)
    result["reweighing"] = advice.reweighing(people.groups, reweighing.totals_of(people))
    if args.reweigh:
        if (table := read_table(args.file)).height != events.read:
            raise UserError(f"{args.file}: it is not clear which line is the header; remove any above it")
        quoted = reweighing.write_table(reweighing.with_weights(table, people), args.reweigh)
        say(f"Wrote {args.reweigh}, with the weights in `{reweighing.COLUMN}`.", stderr=True)
        if quoted:
            warn(f"{quoted:,} cells like formulas now start with '. Parquet would keep them as they are.")
    return {"source": args.file.name} | result


def _read(path: Path, config: ModelConfig) -> Events:
    from monitor.auditing import losses
    from monitor.files.read import read_events
    from monitor.pages.report import NO_COLUMN

    try:
        events = read_events(path, config, "predictions", need_ids=False, need_labels=True)
    except UserError as error:
        raise UserError(re.sub(rf" or `{NO_COLUMN}`|`{NO_COLUMN}` or ", "", str(error))) from None
    if events.frame.is_empty():
        raise UserError(" ".join([f"{path}: there are no usable rows.", *losses(events)]))
    return events


def _config(args: argparse.Namespace) -> ModelConfig:
    from pydantic import ValidationError

    from monitor.advise.histograms import WEIGHT
    from monitor.config.load import explain
    from monitor.config.model import DEFAULT_THRESHOLD, ModelConfig
    from monitor.pages.report import NO_COLUMN

    # A row needs a score or a decision. For weights alone, its label may stand in.
    prediction = args.prediction or (None if args.score else args.label)
    columns = {"label": args.label, "score": args.score, "prediction": prediction, "timestamp": None}
    positive = args.positive or "1"
    config = {
        "fields": {role: column or NO_COLUMN for role, column in columns.items()},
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
    from monitor.daemon.stored import stored_model
    from monitor.state.access import require_state

    for option in _FILE_OPTIONS:
        if getattr(args, option) not in (None, []):
            raise UserError(f"--{option.replace('_', '-')} is for a FILE, and does not go with --config")
    settings = load_settings(args.config)
    name, config = chosen_model(settings, args.model)
    if not args.group and len(config.groups) > 1:
        raise UserError(f"give --group with one or more of: {', '.join(config.groups)}")
    window = args.window or max(config.window_lengths.values())
    require_state(settings.store_dir)
    with stored_model(settings.store_dir, name) as model:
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
