"""Takes a new reference into the state. While the daemon holds that, it does the work, on request.

A request is a file in the state directory, so only the state's owner can make one, and no port is opened.

1. The command writes NAME.request, by renaming.
2. The daemon reads and deletes it. Whoever deletes it first, the daemon or a command that gives up, has it.
   So a request that kills the daemon does so only once.
3. The daemon replaces the reference, commits, and writes NAME.answer: empty, or why it refused.
"""

import logging
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from monitor.config.model import ModelConfig
from monitor.config.settings import Settings
from monitor.decode.events import Events
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.errors import Failure, UserError
from monitor.state.rocks import RocksStore, StateInUse, lock

log = logging.getLogger(__name__)

# Seconds for the daemon to take a request, and then to work through its ledger.
TAKE_WITHIN, ANSWER_WITHIN = 120.0, 3600.0
_FOLDER = "requests"


class Request(msgspec.Struct):
    model: str
    source: str
    decoded_with: dict[str, Any]
    # Arrow IPC. Without rows, the reference is learnt from the coming events.
    rows: bytes | None = None
    rejected: dict[str, int] = {}


def replace(settings: Settings, name: str, events: Events | None, source: str) -> None:
    """Returns once the new reference is committed."""
    state_dir, config = settings.store_dir, settings.models[name]
    request = Request(name, source, _decoding(config))
    if events is not None:
        request.rows = events.frame.drop("id", strict=False).write_ipc(None).getvalue()
        request.rejected = dict(events.rejected)
    try:
        store = RocksStore(state_dir)
    except StateInUse:
        _ask_daemon(state_dir, request)
        return
    with closing(store):
        if settings.cluster:
            raise UserError(
                "A cluster's state is in Kafka. Run this beside its judge, while that is running."
            )
        engine = Engine({name: config}, store)
        _apply(request, engine.models)
        engine.commit(engine.checkpoint)


def serve_requests(state_dir: Path, models: Mapping[str, Model], commit: Callable[[], None]) -> bool:
    """The daemon's side, with the engine to itself. True if a reference was replaced."""
    replaced = False
    for content, answer in _requests(state_dir):
        try:
            request = msgspec.msgpack.decode(content, type=Request)
            _apply(request, models)
        except (UserError, msgspec.DecodeError) as error:  # both come before any change
            log.warning("A new reference is refused: %s", error)
            _write(answer, str(error).encode())
            continue
        try:
            commit()
        except Failure as error:
            with suppress(OSError):
                _write(answer, f"{error}. `gapwatch reference` shows what is in force.".encode())
            raise
        log.info("%s: replaced the reference with %s", request.model, request.source)
        _write(answer, b"")
        replaced = True
    return replaced


def refuse_requests(state_dir: Path, why: str) -> None:
    for _, answer in _requests(state_dir):
        _write(answer, why.encode())


def _requests(state_dir: Path) -> Iterator[tuple[bytes, Path]]:
    """Each one, now taken, and where its answer goes."""
    for path in sorted((state_dir / _FOLDER).glob("*.request")):
        try:
            content = path.read_bytes()
            path.unlink()
        except OSError:  # withdrawn, or another user's: the command says so
            continue
        yield content, path.with_suffix(".answer")


def _apply(request: Request, models: Mapping[str, Model]) -> None:
    model = models.get(request.model)
    if model is None or _decoding(model.config) != request.decoded_with:
        raise UserError(f"The daemon has not loaded this config of {request.model}. Send it SIGHUP first.")
    events = None
    if request.rows is not None:
        events = Events("predictions", pl.read_ipc(BytesIO(request.rows)), Counter(request.rejected))
    model.reference.replace(events, model.now, request.source)
    model.book.end_outdated(model.now, model.reference.state.generation)


def _decoding(config: ModelConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", include={"fields", "groups", "features"})


def _ask_daemon(state_dir: Path, request: Request) -> None:
    folder = state_dir / _FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / f"{time.time_ns()}-{secrets.token_hex(4)}.request"
    answer = path.with_suffix(".answer")
    try:
        _write(path, msgspec.msgpack.encode(request))
        _wait(lambda: not path.exists() or not _held(state_dir), TAKE_WITHIN)
    finally:
        withdrawn = _delete(path)
    if withdrawn:
        raise Failure(f"The process that holds {state_dir} did not take the request. Nothing was changed.")
    _wait(lambda: answer.exists() or not _held(state_dir), ANSWER_WITHIN)
    if not answer.exists():
        raise Failure("The daemon did not finish. See its log; `gapwatch reference` shows what is in force.")
    refusal = answer.read_text()
    answer.unlink()
    if refusal:
        raise UserError(refusal)


def _held(state_dir: Path) -> bool:
    try:
        os.close(lock(state_dir))
    except StateInUse:
        return True
    return False


def _wait(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)


def _delete(path: Path) -> bool:
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    return True


def _write(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    try:
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
