"""How fast `gapwatch run` reads a backlog from a real broker, beside a bare kafka-python poll loop.

python -m benchmarks.kafka_throughput [--predictions N] [--per-second N] [--client NAME]

Both read the same simulated predictions and labels, and are timed from their first event to their last.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from kafka import KafkaConsumer, TopicPartition

from monitor.cli.simulate import TOPICS
from tests.daemon.process import Gapwatch
from tests.services.kafka import Kafka

PARTITIONS = 4


def bare_loop(broker: Kafka, events: int) -> tuple[float, float]:
    """Events per second of the clock, and per second of CPU."""
    consumer = KafkaConsumer(
        bootstrap_servers=broker.bootstrap_servers, auto_offset_reset="earliest", max_poll_records=20_000
    )
    consumer.assign([TopicPartition(topic, n) for topic in TOPICS.values() for n in range(PARTITIONS)])
    while not (first := sum(map(len, consumer.poll(1000).values()))):
        pass
    read, began, used = first, time.monotonic(), time.process_time()
    while read < events:
        read += sum(map(len, consumer.poll(1000).values()))
    rates = (events - first) / (time.monotonic() - began), (events - first) / (time.process_time() - used)
    consumer.close()
    return rates


def daemon(folder: Path, config: dict, events: int) -> tuple[float, float, float]:
    """The same, and its peak memory. The time runs from being ready; the CPU includes starting."""
    used = _children_cpu()
    with Gapwatch(folder, config | {"evaluate_every": "15s"}) as process:
        began = time.monotonic()
        metrics = process.wait_for_events(events, timeout=3600)
        seconds = time.monotonic() - began
        process.stop()
    assert metrics.total("events_total") == events
    assert sum(metrics.confusion("7d")) == events / 2
    return events / seconds, events / (_children_cpu() - used), metrics.total("peak_memory_bytes")


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predictions", type=int, default=1_000_000)
    parser.add_argument("--per-second", type=float, default=200, help="the simulated rate of predictions")
    parser.add_argument("--client", default="kafka-python")
    args = parser.parse_args()
    events = 2 * args.predictions
    with tempfile.TemporaryDirectory() as scratch, Kafka(Path(scratch) / "kafka") as broker:
        folder = Path(scratch) / "gapwatch"
        for topic in TOPICS.values():
            broker.create_topic(topic, PARTITIONS)
        # The backlog ends ten minutes ago, so that the daemon evaluates as soon as it has caught up.
        start = time.gmtime(time.time() - args.predictions / args.per_second - 600)
        options = [f"--predictions={args.predictions}", f"--per-second={args.per_second}", f"--out={folder}"]
        options += [f"--kafka={broker.bootstrap_servers}", time.strftime("--start=%Y-%m-%dT%H:%M:%S", start)]
        subprocess.run([sys.executable, "-m", "monitor", "simulate", *options], check=True)
        config = yaml.safe_load((folder / "config.yaml").read_text())
        config["kafka"]["client"] = args.client
        bare, bare_cpu = bare_loop(broker, events)
        rate, rate_cpu, memory = daemon(folder, config, events)
    print(f"{'':15}{'events/s':>10}{'per CPU s':>12}")
    print(f"{'bare poll loop':15}{bare:10,.0f}{bare_cpu:12,.0f}")
    print(f"{'gapwatch run':15}{rate:10,.0f}{rate_cpu:12,.0f}   peak memory {memory / 1e6:.0f} MB")
    print(f"{'ratio':15}{rate / bare:10.2f}{rate_cpu / bare_cpu:12.2f}")


if __name__ == "__main__":
    main()
