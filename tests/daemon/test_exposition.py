import math
import subprocess

from monitor.catalogue import Metric, Samples, each
from monitor.export.exposition import render
from tests.daemon.process import Metrics
from tests.services import require

GAUGE = Metric("gapwatch_rate", "A gauge.", ("group",))
COUNTER = Metric("gapwatch_events_total", "A counter.", (), "counter")
HISTOGRAM = Metric("gapwatch_wait_seconds", "A histogram.", (), "histogram")


def test_every_type_is_valid_and_undefined_values_are_left_out():
    text = render(
        [
            Samples(GAUGE, [0.5, math.nan], rows=each("group", ['a"\n\\', "undefined"])),
            Samples(COUNTER, 3),
            Samples(GAUGE, 1, {"group": "é\ud800"}),
            Samples(HISTOGRAM, [2, 5, 17], columns=[{"le": "1"}, {"le": "+Inf"}, {}]),
        ]
    )
    subprocess.run([require("promtool"), "check", "metrics"], input=text, check=True)
    metrics = Metrics(text.decode())
    assert {it.labels["group"]: it.value for it in metrics.find("rate")} == {'a"\n\\': 0.5, "é\\ud800": 1}
    assert metrics.total("events_total") == 3
    assert (metrics.total("wait_seconds_count"), metrics.total("wait_seconds_sum")) == (5, 17)
