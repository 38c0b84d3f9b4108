"""What the store on disk does beyond the interface that it shares with the one in memory."""

from contextlib import closing

from monitor.state.rocks import ENOUGH_WRITES, RocksStore


def test_it_asks_for_a_commit_once_enough_writes_wait(tmp_path):
    with closing(RocksStore(tmp_path)) as store:
        store.rows.put_many((b"%d" % number, b"x") for number in range(ENOUGH_WRITES - 1))
        assert not store.wants_commit
        store.rows.put(b"last", b"x")
        assert store.wants_commit
        store.commit()
        assert not store.wants_commit


def test_a_long_read_mixes_stored_pending_and_absent_keys_in_order(tmp_path):
    keys = [b"%d" % number for number in range(5000)]
    with closing(RocksStore(tmp_path)) as store:
        store.rows.put_many(stored := {key: b"old " + key for key in keys[::2]}.items())
        store.commit()
        store.rows.put_many(changed := {key: None if int(key) % 2 else b"new" for key in keys[::7]}.items())
        assert store.rows.get_many(keys) == list(map((dict(stored) | dict(changed)).get, keys))
