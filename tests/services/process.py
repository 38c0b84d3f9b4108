"""Finding, starting, awaiting and stopping the programs behind the services."""

import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"


class Unavailable(Exception):
    """Something a test needs is not on this machine. The test skips; in CI it fails."""


def require(*names):
    """The path of the first of these programs on PATH or in .tools/."""
    search = os.pathsep.join([os.environ.get("PATH", ""), str(TOOLS / "conda" / "bin")])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    raise Unavailable(f"{names[0]} is not installed; `make test` installs it")


_ports_given = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def wait_until(condition, timeout=30, interval=0.05, message=None):
    """Call `condition` until it returns something true, and return that. OSError means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {message or condition}; last got {last!r}")
        time.sleep(interval)


class Service:
    """A child process with a folder and a log. Subclasses give `command` and `is_ready`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "service.log"
        self.process = None

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    def start(self):
        """Start the service unless it runs, and wait until it answers."""
        if self.process:
            return self
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdin=subprocess.DEVNULL, stdout=log, stderr=subprocess.STDOUT
            )
        try:
            wait_until(self._has_started, timeout=120, message=f"{type(self).__name__}; see {self.log}")
        except BaseException:
            self.kill()
            raise
        return self

    def _has_started(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} exited:\n{self.log.read_text()[-3000:]}")
        return self.is_ready()

    def stop(self):
        if self.process:
            self.thaw()
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        """Keep the sockets open but answer nothing, until `thaw`."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        if self.process:
            self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
