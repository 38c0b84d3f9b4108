import contextlib

import pytest

from tests.daemon.process import Gapwatch


@pytest.fixture
def gapwatch(tmp_path):
    """Call it with a config to start `gapwatch run`, or without to start the demo."""
    with contextlib.ExitStack() as stack:
        yield lambda config=None: stack.enter_context(Gapwatch(tmp_path, config))
