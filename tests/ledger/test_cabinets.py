import random

import numpy as np
import polars as pl
import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from monitor.ledger.cabinets import HashedCabinet
from monitor.ledger.hashing import Hasher
from monitor.ledger.records import blank_records
from monitor.state.rocks import RocksStore
from monitor.state.store import Table


def cmac(key, text):
    mac = CMAC(AES(key))
    mac.update(text.encode())
    return mac.finalize()


@pytest.mark.parametrize("seed", range(8))  # the subkeys depend on the key's top bits
def test_a_digest_is_openssls_cmac_whatever_its_neighbours(seed):
    draw = random.Random(seed)
    key = draw.randbytes(32)
    lengths = [*range(70)] * 6 + [100_000, 100_000, 4096]
    ids = ["".join(draw.choices(letters, k=length)) for length in lengths for letters in ("ab\0", "aé\x80𝄞")]
    draw.shuffle(ids)
    for some in (ids, ids[:1], ids[5:40], [""], []):
        found = Hasher(key).digests(pl.Series(some, dtype=pl.String))
        assert found.tolist() == [cmac(key, text) for text in some]


def test_keys_depend_on_the_secret_and_the_model_and_keep_the_ids_order():
    ids = pl.Series(["b", "a", "b", "c", "a"])
    found = [
        HashedCabinet(Table(), prefix, secret).keys(ids)
        for prefix, secret in ((b"00", b"one"), (b"01", b"one"), (b"00", b"two"))
    ]
    assert len({key for keys, _ in found for key in keys.tolist()}) == 9
    assert all(owner.tolist() == [0, 1, 0, 2, 1] for _, owner in found)


def test_records_come_back_from_both_sides_of_a_commit(tmp_path):
    store, draw, expected = RocksStore(tmp_path), np.random.default_rng(0), {}
    cabinet = HashedCabinet(store.rows, b"\0\0", b"secret")
    keys, _ = cabinet.keys(pl.Series(range(300)).cast(pl.String))
    for step in range(6):
        chosen, counts = draw.permutation(300)[:100], draw.integers(4, size=100)
        records = blank_records(counts.sum())
        records["time"] = draw.integers(1 << 40, size=len(records))
        cabinet.put(keys[chosen], records, counts)
        expected |= zip(chosen.tolist(), np.split(records["time"], np.cumsum(counts)[:-1]), strict=True)
        if step % 2:
            store.commit()
        found, counts = cabinet.get(keys)
        assert counts.tolist() == [len(expected.get(place, ())) for place in range(300)]
        assert found["time"].tolist() == [time for place in range(300) for time in expected.get(place, ())]
    store.close()
