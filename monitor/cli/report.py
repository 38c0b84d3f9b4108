"""Write a report on any span of the past, from the daemon's state. The daemon may be running.

  gapwatch report --config gapwatch.yaml --from 2027-03-01 --to 2027-03-31 --out march.html

Days are in UTC, and both ends count. The state keeps daily tallies and the journal for `history`.
"""

import argparse
from datetime import date
from pathlib import Path

from monitor.cli.options import add_model, output_file
from monitor.errors import UserError
from monitor.times import DAY, END_OF_TIME


def arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--config", type=Path, metavar="FILE", help="the daemon's config")
    source.add_argument("--state", type=Path, metavar="DIR", help="or its state directory, or a copy")
    add_model(parser)
    add = parser.add_argument
    add("--from", dest="first", type=_day, metavar="DAY", help="default: the first that is kept")
    add("--to", dest="last", type=_day, metavar="DAY", help="default: the latest")
    add(
        "--out",
        "--report",
        type=output_file,
        default="report.html",
        metavar="OUT.html",
        help="default: report.html",
    )


def run(args: argparse.Namespace) -> None:
    from contextlib import closing

    from monitor.cli.terminal import say, warn
    from monitor.config.load import load_settings
    from monitor.config.settings import SERVED_MIN_COUNT
    from monitor.daemon.stored import require_tallied
    from monitor.pages import report
    from monitor.pages.periods import Past, stored_watch
    from monitor.state.access import require_state
    from monitor.state.rocks import RocksStore

    if None not in (args.first, args.last) and args.first > args.last:
        raise UserError("--from is after --to")
    settings = load_settings(args.config) if args.config else None
    folder = settings.store_dir if settings else args.state
    require_state(folder)
    with closing(RocksStore(folder, read_only=True)) as store:
        past = Past(store)
        name = _chosen(args.model, past.names, list(settings.models) if settings else [])
        require_tallied(store, name)
        periods = list(past.periods(name))
        # The stricter of what the daemon withholds and what the config now asks.
        min_count = max(
            SERVED_MIN_COUNT if past.min_count is None else past.min_count,
            settings.privacy.served_min_count if settings else 0,
        )
        watch = stored_watch(store, name)
        # While the brokers are away, the model's time stands still and the daemon's goes on.
        end = max(periods[-1].end, watch.at if watch else 0) if args.last is None else args.last + DAY
        made = report.of_span(
            periods,
            args.first or 0,
            end,
            min_count,
            "From the monitor's records.",
            watch=watch,
        )
    args.out.write_bytes(made.html())
    say(f"{made.title}: {made.headline}. Wrote {args.out}.")
    for problem in made.problems:
        warn(problem)


def _chosen(name: str | None, stored: list[str], configured: list[str]) -> str:
    """A model that has left the config can still be asked for by name."""
    candidates = [name] if name else configured or stored
    if len(candidates) != 1 or candidates[0] not in stored:
        problem = f"the state has no model `{candidates[0]}`" if len(candidates) == 1 else "say which model"
        raise UserError(f"{problem}; give --model with one of: {', '.join(stored) or '(it has none yet)'}")
    return candidates[0]


def _day(text: str) -> int:
    try:
        midnight = (date.fromisoformat(text) - date(1970, 1, 1)).days * DAY
    except ValueError:
        raise argparse.ArgumentTypeError("write a day as 2027-03-01") from None
    return min(max(midnight, 0), END_OF_TIME - DAY)
