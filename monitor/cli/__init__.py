"""The `gapwatch` command.

A command is a module here with a docstring (its help), `arguments(parser)` and `run(args)`. It imports
what is heavy inside `run`, so that `--help` stays quick.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from monitor.errors import Failure, FindingsOpen, UserError

COMMANDS = [
    "demo",
    "run",
    "replay",
    "audit",
    "report",
    "advise",
    "init",
    "validate",
    "reference",
    "state",
    "simulate",
    "export",
]


def main(argv: Sequence[str] | None = None) -> int:
    tune_process()
    args = build_parser().parse_args(argv)
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, Failure, OSError) as error:
        print(f"gapwatch: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except FindingsOpen as gate:
        print(f"gapwatch: {gate}", file=sys.stderr)
        return 3
    except KeyboardInterrupt:
        return 130
    return 0


def tune_process() -> None:
    # The matrix products are tiny, so further threads would only spin. NumPy reads this as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator would keep what a Parquet reference took to read.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # At the exit, no garbage is worth looking for.
    atexit.register(gc.freeze)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gapwatch",
        description="Watches a model in production for drift, and for unfair gaps between groups.",
        epilog="Start with `gapwatch demo`. Exit status: 0 done; 2 bad usage, config or input; "
        "3 a finding, with --fail-on-finding; else 1.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.arguments(command)
        command.set_defaults(run=module.run)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"gapwatch {version('gapwatch')}")
        parser.exit()
