import contextlib

import pytest

from tests.daemon.process import Gapwatch
from tests.daemon.traffic import Traffic


@pytest.fixture
def gapwatch(tmp_path):
    """Call it with a config to start `gapwatch run`, or without to start the demo."""
    with contextlib.ExitStack() as stack:
        yield lambda config=None, **options: stack.enter_context(Gapwatch(tmp_path, config, **options))


@pytest.fixture
def topics(kafka):
    return {"predictions": kafka.create_topic(partitions=3), "labels": kafka.create_topic(partitions=2)}


@pytest.fixture
def config(kafka, topics):
    """Call it for a config with the one model `m`, which reads `topics`."""

    def config(**model):
        model = {"topics": topics, "groups": {"sex": {}}} | model
        return {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": {"m": model}}

    return config


@pytest.fixture
def traffic(kafka, topics):
    return Traffic(kafka, topics)
