from functools import partial

import pytest

from tests.export.promtool import check_rules


@pytest.fixture
def promtool(tmp_path):
    return partial(check_rules, tmp_path)
