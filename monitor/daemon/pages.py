"""What the HTTP port serves besides its probes. All of it comes from one evaluation."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from urllib.parse import quote, unquote

from monitor.catalogue import Samples
from monitor.daemon.http import Page
from monitor.engine.engine import Engine
from monitor.export import exposition
from monitor.pages import render
from monitor.pages.status import Snapshot
from monitor.times import SECOND

log = logging.getLogger(__name__)

# An evaluation is stale after this many intervals, and this much grace.
STALE_INTERVALS, STALE_GRACE = 3, 30 * SECOND


def build_pages(samples: Sequence[Samples], engine: Engine, min_count: int) -> Mapping[str, Page]:
    """By path. The engine stands still meanwhile."""
    metrics = Page(exposition.render(samples), exposition.CONTENT_TYPE)
    try:
        return Site(metrics, Snapshot(samples, engine.models, min_count))
    except Exception:  # alerts must go on
        log.exception("The status page could not be made")
        failed = Page(b"The page could not be made. See the log.\n", status=HTTPStatus.INTERNAL_SERVER_ERROR)
        return {"/metrics": metrics, "/": failed, "/status.json": failed}


class Site(Mapping[str, Page]):
    """The front page is made at once. Each model's are made when first asked for, as most never are."""

    def __init__(self, metrics: Page, snapshot: Snapshot) -> None:
        self._metrics, self._snapshot = metrics, snapshot
        self._stale_at = time.monotonic() + (STALE_INTERVALS * snapshot.interval + STALE_GRACE) / SECOND
        # By folder: the model and the window. Each has a page, and status.json.
        self._folders: dict[str, tuple[str | None, str | None]] = {"/": (None, None)}
        for model, views in snapshot.views.items():
            self._folders[f"/models/{model}/"] = model, None
            self._folders |= {f"/models/{model}/{window}/": (model, window) for window in views}
        self._made = {("/", False): self._make("/", stale=False)}

    def __getitem__(self, path: str) -> Page:
        if path == "/metrics":
            return self._metrics
        folder, _, name = unquote(path).rpartition("/")
        key = f"{folder}/", time.monotonic() > self._stale_at
        if key not in self._made:
            self._made[key] = self._make(key[0], stale=key[1])
        return self._made[key][name]

    def __iter__(self) -> Iterator[str]:
        yield "/metrics"
        yield from (folder + name for folder in self._folders for name in ("", "status.json"))

    def __len__(self) -> int:
        return 1 + 2 * len(self._folders)

    def _make(self, folder: str, *, stale: bool) -> dict[str, Page]:
        status = self._snapshot.status(*self._folders[folder], stale=stale)
        # Links are relative, so that they hold behind a proxy that adds a prefix.
        home = "../" * (folder.count("/") - 1) or "./"
        document = render.html(
            "status",
            status,
            home=home,
            address=lambda *names: f"{home}models/{quote('/'.join(names))}/",
            several=len(self._snapshot.views) > 1,
            refresh=min(max(self._snapshot.interval // SECOND, 2), 60),
        )
        return {
            "": Page(document, "text/html; charset=utf-8"),
            "status.json": Page(render.json(status), "application/json"),
        }
