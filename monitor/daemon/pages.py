"""What the HTTP port serves besides its probes. All of it is made once per evaluation."""

from collections.abc import Sequence

from monitor.catalogue import Samples
from monitor.daemon.http import Page
from monitor.engine.engine import Engine
from monitor.export import exposition

_LINKS = b"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>gapwatch</title>
<h1>gapwatch</h1>
<ul>
<li><a href="metrics">/metrics</a>
<li><a href="healthz">/healthz</a>
<li><a href="readyz">/readyz</a>
</ul>
"""


def build_pages(samples: Sequence[Samples], engine: Engine) -> dict[str, Page]:
    """By path. The engine stands still meanwhile."""
    return {
        "/metrics": Page(exposition.render(samples), exposition.CONTENT_TYPE),
        "/": Page(_LINKS, "text/html; charset=utf-8"),
    }
