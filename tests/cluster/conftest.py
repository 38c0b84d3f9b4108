import contextlib

import pytest

from tests.cluster.workers import Cluster
from tests.daemon.conftest import config, gapwatch, topics, traffic

__all__ = ["config", "gapwatch", "topics", "traffic"]


@pytest.fixture(params=["kafka-python", pytest.param("librdkafka", marks=pytest.mark.slow)])
def library(request):
    """A cluster test takes a minute, so `make test` runs them with the default library alone."""
    return request.param


@pytest.fixture
def cluster(tmp_path):
    """Call it with a single worker's config. Its workers are started one by one, with `add`."""
    with contextlib.ExitStack() as stack:
        yield lambda config, **options: stack.enter_context(
            contextlib.closing(Cluster(tmp_path / "cluster", config, **options))
        )
