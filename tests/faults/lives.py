"""Short lives of `gapwatch run`. Each is forked from a process that has done the imports, to save time."""

import multiprocessing
import os
import signal
from contextlib import contextmanager
from pkgutil import resolve_name

from monitor.cli import main

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["monitor.daemon.daemon", "monitor.kafka.python", "monitor.config.load"])


@contextmanager
def life(daemon, dies_after=None):
    """Killed when the block ends; or sooner, once `dies_after` (OWNER.FUNCTION) has worked on new records."""
    process = _PROCESSES.Process(target=_live, args=(list(map(str, daemon.arguments)), dies_after))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
    assert process.exitcode == -signal.SIGKILL


def _live(arguments, dies_after):
    if dies_after:
        seen = []
        arms = "add" if dies_after.endswith(".poll") else "take"
        _after(f"monitor.daemon.queue.Queue.{arms}", lambda result: result != [] and seen.append(True))
        _after(dies_after, lambda _: seen and os.kill(os.getpid(), signal.SIGKILL))
    main(arguments)


def _after(name, action):
    owner, _, function = name.rpartition(".")
    original = getattr(resolve_name(owner), function)

    def wrapped(*args, **options):
        result = original(*args, **options)
        action(result)
        return result

    setattr(resolve_name(owner), function, wrapped)
