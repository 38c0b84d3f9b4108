"""State that cannot be trusted is refused, and left as it is."""

import random
import shutil
import threading
from contextlib import closing

import pytest

from monitor.errors import Failure
from monitor.state.rocks import RocksStore
from tests.state.files import contents, flip_a_byte


def commit(store, number):
    luck = random.Random(number)
    for table in (store.meta, store.rows):
        table.put_many((luck.randbytes(16), luck.randbytes(60)) for _ in range(300))
        table.put(b"commits", b"%d" % number)
    store.commit()


@pytest.fixture
def state(tmp_path):
    """As a crash leaves it: some commits in tables, and the rest in the log."""
    with closing(RocksStore(tmp_path / "live")) as store:
        commit(store, 0)
    with closing(RocksStore(tmp_path / "live")) as store:
        for number in range(1, 5):
            commit(store, number)
        return shutil.copytree(tmp_path / "live", tmp_path / "crashed")


def newest(state, pattern):
    return max(state.glob(pattern))


DAMAGE = {
    "flipped": flip_a_byte,
    "cut": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "deleted": lambda file: file.unlink(),
}


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("pattern", ["FORMAT", "db/CURRENT", "db/MANIFEST-*", "db/*.sst", "db/*.log"])
def test_damage_is_refused_and_nothing_is_changed(state, pattern, how):
    if (pattern, how) == ("FORMAT", "cut"):
        (state / "FORMAT").write_text("")
    else:
        DAMAGE[how](newest(state, pattern))
    before = contents(state)
    with pytest.raises(Failure, match="is damaged"):
        RocksStore(state)
    assert contents(state) == before


def test_a_commit_that_was_cut_off_is_no_damage(state):
    log = newest(state, "db/*.log")
    log.write_bytes(log.read_bytes() + log.read_bytes()[:1000])
    with closing(RocksStore(state)) as store:
        assert store.meta.get(b"commits") == store.rows.get(b"commits") == b"4"


def test_damage_in_a_table_too_large_to_verify_is_found_when_it_is_read(state, monkeypatch):
    monkeypatch.setattr("monitor.state.rocks.VERIFIED_BYTES", 0)
    with closing(RocksStore(state, read_only=True)) as store:
        keys = [key for key, _ in store.rows.scan_prefix(b"")]
    for file in state.glob("db/*.sst"):
        flip_a_byte(file)
    with closing(RocksStore(state)) as store:
        with pytest.raises(Failure, match="is damaged"):
            store.rows.get_many(keys)
        with pytest.raises(Failure, match="is damaged"):
            list(store.rows.scan_prefix(b""))


def test_a_newer_format_is_left_alone(tmp_path):
    (tmp_path / "FORMAT").write_text("2\n")
    with pytest.raises(Failure, match="has format 2"):
        RocksStore(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["FORMAT"]


def test_a_first_start_that_was_cut_off_is_done_again(tmp_path):
    RocksStore(tmp_path).close()
    (tmp_path / "FORMAT").rename(tmp_path / "FORMAT.new")
    RocksStore(tmp_path).close()
    assert (tmp_path / "FORMAT").read_text() == "1\n"


def test_a_reader_sees_whole_commits_while_the_writer_flushes(tmp_path):
    done = threading.Event()

    def write(store):
        number = 0
        while not done.wait(0.01):
            commit(store, number := number + 1)
            if number % 5 == 0:
                store.rows.family.flush()

    with closing(RocksStore(tmp_path)) as store:
        commit(store, 0)
        (writer := threading.Thread(target=write, args=[store])).start()
        try:
            for _ in range(20):
                with closing(RocksStore(tmp_path, read_only=True)) as reader:
                    commits = int(reader.meta.get(b"commits")) + 1
                    assert sum(1 for _ in reader.rows.scan_prefix(b"")) == 300 * commits + 1
        finally:
            done.set()
            writer.join()
