"""`gapwatch state`. Beside a real daemon, it is tried in test_reference.py."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from monitor.cli import main
from monitor.state.backup import back_up
from monitor.state.rocks import RocksStore
from tests.engine.driving import T0, Driver
from tests.services import wait_until

# Each commit adds records and their count, so a copy that is not of one commit shows.
WRITER = """
import itertools, os, pathlib, time
from monitor.state.rocks import RocksStore
store = RocksStore(pathlib.Path("state"))
for commit in itertools.count(1):
    store.rows.put_many((os.urandom(16), b"x") for _ in range(20))
    store.meta.put(b"count", b"%d" % (20 * commit))
    store.commit()
    pathlib.Path("begun").touch()
    if commit % 100 == 0:
        store.rows.family.flush()
    time.sleep(0.005)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add_predictions(first, count):
    rows = [{"id": n, "timestamp": T0 + n, "score": 0.7, "sex": "f"} for n in range(first, first + count)]
    with closing(RocksStore(Path("state"))) as store:
        Driver(store=store).feed(rows).engine.commit({"offsets": {"t": {"offsets": {"0": first + count}}}})


def contents(folder):
    with closing(RocksStore(Path(folder), read_only=True)) as store:
        return [list(table.scan_prefix(b"")) for table in (store.meta, store.rows)]


def gapwatch(line):
    return main(["state", *line.split()])


def damage(folder):
    for file in Path(folder).glob("db/*.sst"):
        file.write_bytes(bytes(200) + file.read_bytes()[200:])


def test_inspect(capsys):
    add_predictions(0, 1234)
    assert gapwatch("--state state --json") == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["models"]["m"]["waiting"] == {"predictions": 1234, "labels": 0}
    assert facts["offsets"] == {"t": {"0": 1234}}
    assert gapwatch("inspect state") == 0
    assert "1,234" in capsys.readouterr().out


def test_a_backup_is_restored_and_the_later_state_set_aside():
    add_predictions(0, 1000)
    before = contents("state")
    assert gapwatch("backup copy --state state") == 0
    assert Path("copy").stat().st_mode & 0o077 == 0
    add_predictions(1000, 10)
    after = contents("state")
    assert gapwatch("restore copy --state state") == gapwatch("restore copy --state new/volume") == 0
    assert contents("state") == contents("new/volume") == contents("copy") == before != after
    [aside] = Path("state").glob("replaced-*")
    assert contents(aside) == after
    add_predictions(1000, 10)


def test_a_damaged_state_is_not_backed_up_and_can_be_restored_over(capsys):
    add_predictions(0, 1000)
    assert gapwatch("backup copy --state state") == 0
    damage("state")
    assert gapwatch("backup second --state state") == 1
    assert "damaged" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["copy", "state"]
    assert gapwatch("restore copy --state state") == 0
    assert contents("state") == contents("copy")


@pytest.mark.parametrize("spoil", [damage, lambda folder: Path(folder, "FORMAT").write_text("99")])
def test_an_unusable_backup_leaves_the_state_alone(spoil):
    add_predictions(0, 1000)
    assert gapwatch("backup copy --state state") == 0
    spoil("copy")
    before = contents("state")
    assert gapwatch("restore copy --state state") == 1
    assert contents("state") == before


def test_a_backup_is_of_one_commit_while_a_writer_goes_on():
    with subprocess.Popen([sys.executable, "-c", WRITER]) as writer:
        try:
            wait_until(Path("begun").exists, 60, 0.1, "the writer")
            counts = []
            for number in range(8):
                back_up(Path("state"), Path(f"copy{number}"), lambda entries: None)
                meta, rows = contents(f"copy{number}")
                assert int(dict(meta)[b"count"]) == len(rows)
                counts.append(len(rows))
        finally:
            writer.kill()
    assert counts[0] < counts[-1]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "--config"),
        ("--state nowhere", "no gapwatch state"),
        ("backup --state state", "name the backup's folder"),
        ("backup state --state state", "exists already"),
        ("backup no/where --state state", "no folder"),
        ("restore . --state state", "no backup"),
        ("restore state --state state", "itself"),
    ],
)
def test_bad_usage(line, complaint, capsys):
    add_predictions(0, 1)
    assert gapwatch(line) == 2
    assert complaint in capsys.readouterr().err
