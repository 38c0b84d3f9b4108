"""Compare groups in one file of labelled predictions. It needs no config, ids or times.

  gapwatch audit scores.csv --label repaid --score probability --group sex race
  gapwatch audit compas.csv --label two_year_recid --score decile_score --threshold 5 \\
      --favourable negative --group race --baseline race=Caucasian

The file is CSV, JSON Lines or Parquet, gzipped or not.
"""

import argparse
import re
from pathlib import Path

from monitor.cli import results
from monitor.cli.options import add_groups, chosen_groups
from monitor.errors import UserError

_PASSED_ON = (
    *("label", "score", "prediction", "threshold", "positive", "positive_prediction", "favourable"),
    *("high_score", "criteria", "tolerance", "ratio", "weight", "decision", "task", "classes"),
)


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--label", required=True, metavar="COL", help="the true outcome")
    add("--score", metavar="COL", help="the model's score")
    add("--prediction", metavar="COL", help="the model's decision; give this, --score or both")
    add_groups(parser)
    add("--threshold", type=float, metavar="X", help="scores from X up are positive (default: 0.5)")
    add("--positive", default="1", metavar="V", help="the positive class (default: 1, true or yes)")
    add("--positive-prediction", metavar="V", help="the same, where decisions spell it differently")
    add("--favourable", choices=["positive", "negative"], default="positive", help="the decision people want")
    add("--high-score", choices=["positive", "negative"], default="positive", help="what a high score means")
    add("--criteria", nargs="+", metavar="NAME", help="which gaps are findings (default: equalized_odds)")
    add("--tolerance", type=float, metavar="X", help="the largest difference that is no gap (default: 0.05)")
    add("--ratio", type=float, metavar="X", help="the least ratio that is no gap (default: 0.8; 0 is off)")
    add(
        "--feature", nargs="+", action="extend", metavar="COL", help="the model's inputs, to look for proxies"
    )
    add("--weight", metavar="COL", help="how many cases a label stands for")
    add("--decision", metavar="COL", help="the final decision after human review")
    add("--task", choices=["binary", "multiclass", "regression"], default="binary", help="default: binary")
    add("--classes", nargs="+", default=[], metavar="V", help="for multiclass: every class")
    results.arguments(parser)


def run(args: argparse.Namespace) -> None:
    from monitor.auditing import audit
    from monitor.cli.terminal import progress, warn

    results.check_outputs(args, args.file)
    groups = chosen_groups(args)
    options = {name: getattr(args, name) for name in _PASSED_ON}
    for option in ("baseline", "edges"):
        options[option] = {name: given[option] for name, given in groups.items() if option in given}
    with progress("Auditing"):
        try:
            result = audit(args.file, groups=list(groups), features=args.feature or (), **options)
        except UserError as error:
            raise UserError(_as_options(str(error))) from None
    result.warnings = [_as_options(warning) for warning in result.warnings]
    for warning in result.warnings:
        warn(f"{args.file}: {warning}")
    results.conclude(args, result.model, result.samples, result.view, result.write_report)


def _as_options(message: str) -> str:
    """
    >>> _as_options("give `high_score=`")
    'give --high-score'
    """
    return re.sub(r"`(\w+)=`", lambda found: "--" + found[1].replace("_", "-"), message)
