"""SIGTERM and SIGINT stop the daemon; SIGHUP reloads its config."""

import logging
import os
import signal
from types import FrameType

from monitor.daemon.daemon import Daemon

log = logging.getLogger(__name__)

GRACE_SECONDS = 8


def obey_signals(daemon: Daemon, *, reloadable: bool = True) -> None:
    def stop(number: int, frame: FrameType | None) -> None:
        if not daemon.stopping:
            daemon.stopping = True
            signal.alarm(GRACE_SECONDS)

    def reload(number: int, frame: FrameType | None) -> None:
        daemon.reloading = True

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGHUP, reload if reloadable else stop)
    signal.signal(signal.SIGALRM, _abandon)


def _abandon(number: int, frame: FrameType | None) -> None:
    log.warning("Stopping in the middle of long work; it will be done again from the last commit")
    os._exit(0)
