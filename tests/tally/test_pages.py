import numpy as np
import pytest

from monitor.state.store import MemoryStore, Space
from monitor.tally.pages import Pages, Series, sums_of


@pytest.mark.parametrize("budget", [0, 1 << 30])
@pytest.mark.parametrize("columns", [3, 40_000])
@pytest.mark.parametrize("largest", [1 << 13, 1 << 29, 1 << 56])
def test_counts_stay_exact_as_they_outgrow_their_integers(budget, columns, largest):
    series, pages = Series(Space(MemoryStore().meta, b""), 1, 0, 1000, columns), Pages(budget)
    random, expected = np.random.default_rng(0), np.zeros((70, 4, columns), dtype=np.int64)
    for step in range(24):
        rows, buckets = 1 + step // 6, np.sort(random.choice([0, 1, 2, 63, 64, 69], 8))
        row, column = random.integers(rows, size=8), random.choice([0, columns - 1], 8)
        amounts = random.integers(-largest // 4, largest, 8)
        pages.add(series, rows, buckets, (row * columns + column)[:, None], amounts)
        np.add.at(expected, (buckets, row, column), amounts)
        if step % 5 == 0:
            pages.flush()
    pages.flush()
    for cache in (pages, Pages()):
        found, total = np.zeros_like(expected), np.zeros_like(expected[0])
        for offset, part in cache.parts(series, 0, 70):
            found[offset : offset + len(part), : part.shape[1]] = part
        cache.add_up(series, 0, 70, total)
        assert np.array_equal(found, expected)
        assert np.array_equal(total, expected.sum(axis=0))


@pytest.mark.parametrize("kind", [np.int16, np.int32, np.int64])
def test_the_fullest_page_is_summed_exactly(kind):
    count = min(np.iinfo(kind).max, (1 << 56) - 1)
    members = np.ones((1, 64), dtype=np.float32)
    members[0, 0] = 0
    assert sums_of(members, np.full((64, 2, 3), count, dtype=kind)).tolist() == [[[63 * count] * 3] * 2]
