"""Facts as one self-contained HTML document, or as JSON."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from monitor.pages import numbers, plots
from monitor.pages.blocks import Estimate
from monitor.words import printable


def html(template: str, facts: msgspec.Struct, **more: Any) -> bytes:
    return _templates().get_template(f"{template}.html").render(page=facts, **more).encode()


def json(facts: msgspec.Struct) -> bytes:
    return msgspec.json.encode(facts)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (
        (files("monitor.pages") / "templates" / name).read_text("utf-8")
        for name in ("page.css", "refresh.js")
    )
    environment.globals |= {
        "plots": plots,
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
    }
    environment.filters |= {
        "written": numbers.written,
        "decimals": numbers.decimals_for,
        "tick": numbers.tick,
        "moment": moment,
    }
    environment.tests |= {
        "estimate": lambda cell: isinstance(cell, Estimate),
        "known": lambda value: value == value,
    }
    return environment


def _visible(value: object) -> object:
    """Control characters in a name could hide or reorder the text around it."""
    return printable(value) if type(value) is str and not value.isprintable() else value


def moment(iso: str) -> str:
    return f"{iso[:10]} {iso[11:16]} UTC"
