import pytest

from monitor.config.model import ModelConfig
from monitor.simulate.population import model_config
from monitor.simulate.workload import Workload


@pytest.fixture(scope="session")
def w(tmp_path_factory):
    """Makes the config of workload W, with a reference file."""
    path = tmp_path_factory.mktemp("w") / "reference.parquet"
    Workload(seed=1).reference(20_000).write_parquet(path)
    return lambda **settings: ModelConfig(
        **model_config(**{"reference": {"path": path}, "windows": ["1d"]} | settings)
    )
