import contextlib

import pytest

from tests.cluster.workers import Cluster
from tests.daemon.conftest import config, gapwatch, topics, traffic
from tests.kafka.conftest import library

__all__ = ["config", "gapwatch", "library", "topics", "traffic"]


@pytest.fixture
def cluster(tmp_path):
    """Call it with a single worker's config. Its workers are started one by one, with `add`."""
    with contextlib.ExitStack() as stack:
        yield lambda config, **options: stack.enter_context(
            contextlib.closing(Cluster(tmp_path / "cluster", config, **options))
        )
