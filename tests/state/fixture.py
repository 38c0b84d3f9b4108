"""`python -m tests.state.fixture` writes the state fixture of the present format.

Once a format has been released, its fixture is never written again: it stands for the state that users have.
"""

import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from monitor.config.settings import Settings
from monitor.daemon.pipeline import Pipeline
from monitor.daemon.source import SimulatedSource
from monitor.export import exposition
from monitor.simulate.oversight import FIELDS
from monitor.simulate.workload import MONDAY, Episode, Workload
from monitor.state.rocks import FORMAT_VERSION, RocksStore
from monitor.times import DAY
from tests.daemon.process import Metrics

# By then the reference is learnt, a finding is open, a second version serves, and labels are awaited.
STORED_AT = MONDAY + 3 * DAY
WORKLOAD = Workload(
    0, 200, MONDAY, DAY // 2, version_every=2 * DAY, episodes=(Episode("gross-break", MONDAY + 3 * DAY // 2),)
)
MODEL = {
    "topics": {"predictions": "predictions", "labels": "labels"},
    "fields": FIELDS,
    "groups": ["sex"],
    "features": {"debt": {"type": "numeric"}, "rent": {"type": "numeric"}, "region": {"type": "categorical"}},
    "reference": {"first": 150, "span": "1d"},
}


def archive(version):
    return Path(__file__).with_name(f"format-{version}.tar.xz")


def run(state, start, end):
    """Feed the workload from `start` until `end` to the state, as the daemon does."""
    settings = Settings(models={"credit": MODEL})
    clock = SimpleNamespace(now=lambda: start, witness=lambda _: None, step=0, speed=1)
    source = SimulatedSource(WORKLOAD, settings.models["credit"].topics, clock)
    source.poll(0, 0)
    with closing(RocksStore(state)) as store:
        pipeline = Pipeline(settings, store, clock, lambda: None, source)
        clock.now = lambda: end
        pipeline.poll()
        pipeline.feed()
        pipeline.commit()
        return Metrics(exposition.render(pipeline.evaluate()).decode())


def main():
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive(FORMAT_VERSION), "w:xz") as tar:
        run(Path(folder), MONDAY, STORED_AT)
        for path in sorted(Path(folder).rglob("*")):
            if path.is_file() and not path.name.startswith("LOG"):  # RocksDB's notes on this machine
                tar.add(path, path.relative_to(folder))


if __name__ == "__main__":
    main()
