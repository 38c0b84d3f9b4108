"""The disk fills, or the state cannot be trusted."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.cli import main
from tests.daemon.process import Gapwatch
from tests.services import require
from tests.services.process import Unavailable
from tests.state.files import contents, flip_a_byte

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def assert_dies_of_its_disk(daemon, traffic, cause):
    traffic.send(3000)
    assert daemon.process.wait(60) == 1
    daemon.kill()
    assert_explained(daemon.log.read_text(), "cannot be written", cause)


def assert_explained(log, *words):
    assert "Traceback" not in log
    assert all(word in log.splitlines()[-1] for word in words), log


def test_failing_writes_then_a_newer_format_then_damage(config, traffic, gapwatch, tmp_path):
    daemon, state = gapwatch(config()), tmp_path / "state"
    traffic.send(500)
    traffic.check(daemon)
    # The next commit is cut off in its middle.
    limit = max(file.stat().st_size for file in state.glob("db/*.log")) + 50_000
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    assert_dies_of_its_disk(daemon, traffic, "File too large")
    traffic.check(daemon.start())
    daemon.stop()

    flip_a_byte(max(state.glob("db/*.sst"), key=lambda file: file.stat().st_size))
    for version, words in (("2", ["format 2", "newer gapwatch"]), ("1", ["is damaged", "Restore a backup"])):
        (state / "FORMAT").write_text(version)
        before = contents(state)
        refused = daemon.run_to_its_end()
        assert refused.returncode == 1
        assert_explained(refused.stderr, *words)
        assert contents(state) == before


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 100 MB in a mount namespace of its own, which ends with the test."""
    script = 'mount -t tmpfs -o size=100m tmpfs "$0" && echo mounted && read -r line'
    (disk := tmp_path / "disk").mkdir()
    command = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            raise Unavailable("this machine allows no user namespaces")
        yield Path(f"/proc/{holder.pid}/root{disk}")


def test_a_disk_that_is_really_full(config, traffic, small_disk, tmp_path):
    with Gapwatch(tmp_path, config() | {"state_dir": str(small_disk / "state")}) as daemon:
        traffic.send(500)
        traffic.check(daemon)
        with pytest.raises(OSError, match="No space"):
            (small_disk / "other").write_bytes(bytes(100 << 20))
        for _ in range(100):  # RocksDB has room set aside for its log
            if daemon.process.poll() is None:
                traffic.send(5000)
        assert_dies_of_its_disk(daemon, traffic, "No space left")
        refused = daemon.run_to_its_end()
        assert refused.returncode == 1
        assert_explained(refused.stderr, "cannot be written", "No space left")
        (small_disk / "other").unlink()
        traffic.check(daemon.start())


def test_a_backup_of_a_running_daemon_replaces_a_damaged_state(config, traffic, gapwatch, tmp_path):
    daemon = gapwatch(config())
    where = [str(tmp_path / "backup"), f"--config={daemon.config_file}"]
    traffic.send(500)
    daemon.wait_for_events(traffic.sent.total())
    traffic.send(500)
    assert main(["state", "backup", *where]) == 0
    traffic.send(500)
    traffic.check(daemon)
    daemon.kill()
    max((tmp_path / "state").glob("db/*.log")).unlink()
    assert_explained(daemon.run_to_its_end().stderr, "is damaged")
    assert main(["state", "restore", *where]) == 0
    traffic.check(daemon.start())
