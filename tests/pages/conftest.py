import contextlib

import pytest

from tests.pages.site import Monitor, rows


@pytest.fixture
def monitor():
    """Call it with the models' configs, or without for the simulated one."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(contextlib.closing(Monitor(**options)))


@pytest.fixture(scope="session")
def failing():
    """Two healthy days, and one on which a small group's income shifts and its TPR drops."""
    with contextlib.closing(Monitor()) as monitor:
        yield monitor.feed(rows(0, 3, "tpr-drop", "feature-shift", since=2, per_day=40_000))
