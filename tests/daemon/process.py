"""A real `gapwatch run` or `gapwatch demo`, and ways to read its metrics."""

import signal
import subprocess
import sys
import urllib.request

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.services.process import Service, free_port, wait_until

EVERYONE = {"version": "all", "attribute": "all", "group": "all"}


class Metrics:
    def __init__(self, text):
        self.text = text

    def find(self, name, **labels):
        """The samples of gapwatch_NAME that have these labels."""
        starts = f"gapwatch_{name}{{", f"gapwatch_{name} "
        lines = [line for line in self.text.split("\n") if line.startswith(starts)]
        samples = (
            each for family in text_string_to_metric_families("\n".join(lines)) for each in family.samples
        )
        return [sample for sample in samples if labels.items() <= sample.labels.items()]

    def total(self, name, **labels):
        """Their sum, or None if there are none."""
        samples = self.find(name, **labels)
        return sum(sample.value for sample in samples) if samples else None

    def confusion(self, window, **labels):
        labels = EVERYONE | labels
        outcomes = ("tn", "fp", "fn", "tp")
        return tuple(self.total("confusion", window=window, outcome=it, **labels) for it in outcomes)


class Gapwatch(Service):
    """`gapwatch run` on `config`, which gets a free port and quick evaluations. Without one, the demo."""

    def __init__(self, folder, config=None, program=(sys.executable, "-m", "monitor")):
        super().__init__(folder)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.config_file = self.folder / "config.yaml"
        self.arguments = ["demo", "--port", str(self.port)]
        self.program, self.config = program, {}
        if config:
            self.configure(config)

    def configure(self, config):
        self.arguments = ["run", "--config", self.config_file]
        self.config = {"http": {"port": self.port}, "evaluate_every": "500ms"} | config
        self.config_file.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def command(self):
        return [
            "env",
            f"TMPDIR={self.folder}",
            *self.program,
            *self.arguments,
        ]  # a killed demo leaves its state

    def run_to_its_end(self):
        """For a start that should be refused."""
        return subprocess.run(self.command(), capture_output=True, text=True, timeout=90, check=False)

    def is_ready(self):
        return self.get("/readyz")

    def get(self, path):
        with urllib.request.urlopen(f"http://{self.address}{path}", timeout=10) as reply:
            return reply.read().decode()

    def metrics(self):
        return Metrics(self.get("/metrics"))

    def wait_for(self, condition, timeout=60, interval=0.3):
        """The first metrics that meet the condition."""

        def met():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            metrics = self.metrics()
            return condition(metrics) and metrics

        return wait_until(met, timeout, interval, f"a condition on the metrics; see {self.log}")

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log.read_text(), 60, message=f"{text!r} in {self.log}")

    def wait_for_events(self, count, timeout=60, **labels):
        """The metrics once this many events have been read and nothing is left."""
        # A cluster's worker may hold no input partition, and then has no lag.
        no_lag = (0, None) if self.config.get("cluster") else (0,)
        return self.wait_for(
            lambda metrics: (
                (metrics.total("events_total", **labels) or 0) >= count
                and metrics.total("kafka_lag_records") in no_lag
                and metrics.total("catching_up") == 0
            ),
            timeout,
        )
