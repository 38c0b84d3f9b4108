"""What the rows share: the data, the broker and the peers' environments, each made when first needed."""

import compileall
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks.speed.timing import ROOT, call, command
from monitor.cli.simulate import TOPICS
from monitor.config.events import Topics
from monitor.config.kafka import KafkaConfig
from monitor.simulate.files import write_config, write_events
from monitor.simulate.population import CATEGORICAL, GROUPS, MODEL, NUMERIC, model_config
from monitor.simulate.topics import send
from monitor.simulate.workload import Playback, Workload
from monitor.times import DAY, MINUTE, SECOND
from tests.daemon.process import Gapwatch
from tests.services.kafka import Kafka

PINS = Path(__file__).with_name("peers")
ENVIRONMENTS = ROOT / ".tools" / "peers"
PARTITIONS = 4
CLIENTS = ("kafka-python", "librdkafka")
COLUMNS = {"groups": list(GROUPS), "numeric": list(NUMERIC), "categorical": list(CATEGORICAL)}


class Bench(ExitStack):
    def __init__(self, options):
        super().__init__()
        compileall.compile_dir(ROOT / "monitor", quiet=1)  # as installing does
        self.options = options
        self.size = options.size
        self.predictions = options.size // 2
        self.per_day = options.per_second * DAY / SECOND
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="gapwatch-bench-")))
        self.config = write_config(self.folder, Workload(), TOPICS)
        self.reference = self.folder / "reference.csv"
        self._results = {}

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def stream(self, per_day=None):
        """Batches of predictions and labels. They end in the past, so that the daemon sees a backlog."""
        per_day = per_day or self.per_day
        start = int(time.time() * SECOND - self.predictions / per_day * DAY - 10 * MINUTE)
        return Playback(
            Workload(per_day=per_day, start=start, label_delay=MINUTE), self.predictions
        ).batches()

    def files(self, suffix, per_day=None):
        predictions, labels = write_events(self.scratch(), self.stream(per_day), 0, suffix)
        return {"predictions": predictions, "labels": labels}

    @cached_property
    def columns(self):
        return self.files("parquet")

    @cached_property
    def window(self):
        """A CSV file of labelled rows."""
        path = self.folder / "window.csv"
        Workload().numbered(0, self.size).drop("row", "time", "label_time").write_csv(path)
        return path

    @cached_property
    def broker(self):
        return self.enter_context(Kafka(self.scratch()))

    @cached_property
    def backlog(self):
        """The topics that hold the stream."""
        for topic in TOPICS.values():
            self.broker.create_topic(topic, PARTITIONS)
        kafka = KafkaConfig(bootstrap_servers=self.broker.bootstrap_servers, client="librdkafka")
        send(kafka, Topics(**TOPICS), self.stream(), 0)
        return TOPICS

    def daemon(self, topics, client="kafka-python", **settings):
        model = model_config(topics=topics, reference={"path": str(self.reference)})
        kafka = {"bootstrap_servers": self.broker.bootstrap_servers, "client": client}
        config = {"kafka": kafka, "evaluate_every": "15s", "models": {MODEL: model}}
        return Gapwatch(self.scratch(), config | settings)

    def peer(self, function, **arguments):
        """Run `function` of peers/NAME.py, once however many rows ask."""
        if function not in self._results:
            python = environment(function.partition(".")[0])
            self._results[function] = call(f"peers.{function}", python, **COLUMNS, **arguments)
        return self._results[function]


def environment(peer):
    """The peer's own Python, installed afresh when its pins have changed."""
    folder, pins = ENVIRONMENTS / peer, PINS / f"{peer}.txt"
    python, installed = folder / "bin" / "python", folder / "pins.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {peer} into {folder}", file=sys.stderr)
        command(sys.executable, "-m", "venv", "--clear", "--without-pip", folder)
        command(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", "-r", pins)
        shutil.copy(pins, installed)
    return python


def named(peer):
    """With its version, which the first pin gives."""
    return (PINS / f"{peer}.txt").read_text().split()[0].replace("==", " ")
