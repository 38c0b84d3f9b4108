"""Options and argument types that several commands share."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.config.model import ModelConfig
    from monitor.config.settings import Settings


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="the YAML config")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="which model, where the config has several")


def chosen_model(settings: Settings, name: str | None) -> tuple[str, ModelConfig]:
    if name is None and len(settings.models) == 1:
        [name] = settings.models
    if name not in settings.models:
        problem = "the config has several models" if name is None else f"the config has no model `{name}`"
        raise UserError(f"{problem}; give --model with one of: {', '.join(settings.models)}")
    return name, settings.models[name]


def add_groups(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    add = parser.add_argument
    add("--group", required=required, nargs="+", action="extend", metavar="COL", help="protected attributes")
    add("--baseline", action="append", default=[], metavar="COL=GROUP", help="default: the largest group")
    add("--edges", action="append", default=[], metavar="COL=X,Y", help="cut a numeric attribute into bands")


def chosen_groups(args: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """A config's `groups`."""
    groups: dict[str, dict[str, Any]] = {column: {} for column in args.group}
    for option in ("baseline", "edges"):
        for text in getattr(args, option):
            column, _, value = text.partition("=")
            if column not in groups or not value:
                raise UserError(f"--{option} {text}: write COL=..., with one of {', '.join(groups)}")
            groups[column][option] = value.split(",") if option == "edges" else value
    return groups


def duration(text: str) -> int:
    """Milliseconds, zero included."""
    from monitor.config.base import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def positive_duration(text: str) -> int:
    if length := duration(text):
        return length
    raise argparse.ArgumentTypeError("must be longer than zero")


def positive_number(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a number above zero")


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, zero or more")
    return int(text)


def output_file(text: str) -> Path:
    """Checked before the work starts, so that a typing error does not waste it."""
    path = Path(text)
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
