"""Write the Prometheus alert rules and the Grafana dashboards that match this release.

  gapwatch export monitoring --runbook-url https://wiki.example.org/gapwatch/runbooks

writes monitoring/alerts.yml and monitoring/dashboards/*.json, over any files of those names.
"""

import argparse
import re
from pathlib import Path

from monitor.errors import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write; made if it does not exist")
    parser.add_argument(
        "--runbook-url",
        type=_page,
        metavar="URL",
        help="where your team reads docs/runbooks.md; alerts link to its sections (default: that path)",
    )


def run(args: argparse.Namespace) -> None:
    from importlib.resources import files

    from monitor.cli.terminal import say
    from monitor.export.rules import RUNBOOKS, rules_file

    texts = {Path("alerts.yml"): rules_file(args.runbook_url or RUNBOOKS)}
    for dashboard in sorted((files("monitor.export") / "dashboards").iterdir(), key=lambda each: each.name):
        texts[Path("dashboards", dashboard.name)] = dashboard.read_text("utf-8")
    for name, text in texts.items():
        path = args.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None
        say(f"Wrote {path}")


def _page(url: str) -> str:
    # Braces would make it a template, which Prometheus runs.
    if not re.fullmatch(r"[^\s#{}]+", url):
        raise argparse.ArgumentTypeError("write the page's address, without spaces, braces or a # part")
    return url
