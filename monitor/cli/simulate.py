"""Write a simulated stream, healthy or with a fault, to files or to Kafka.

The model is calibrated and exactly fair: 8 numeric and 2 categorical features, two sexes, and five
races with shares of 60, 20, 12, 6 and 2%. The same seed and start give the same events.

  gapwatch simulate --out sim --fault tpr-drop
  gapwatch replay --config sim/config.yaml --predictions sim/predictions.csv --labels sim/labels.csv

  gapwatch simulate --out sim --kafka localhost:9092 --live --per-second 200
  gapwatch run --config sim/config.yaml
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.cli.options import duration, positive_duration, positive_number, whole_number
from monitor.errors import UserError
from monitor.simulate.faults import FAULTS
from monitor.simulate.population import MODEL
from monitor.times import DAY, END_OF_TIME, MINUTE, SECOND, YEAR, floor_to, moment

if TYPE_CHECKING:
    from polars import DataFrame

    from monitor.simulate.workload import Playback, Workload

DEFAULT_PREDICTIONS = 200_000
TOPICS = {"predictions": f"{MODEL}.predictions", "labels": f"{MODEL}.labels"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "faults:\n" + "\n".join(f"  {name:21}{it.description}" for name, it in FAULTS.items())
    add = parser.add_argument_group("where to").add_argument
    add("--out", type=Path, metavar="DIR", help="gets a config, a reference and, without Kafka, the events")
    add("--format", choices=["csv", "jsonl", "parquet"], default="csv", help="of the events (default: csv)")
    add("--kafka", metavar="HOST:PORT", help=f"send to {' and '.join(TOPICS.values())} on this broker")
    add("--config", type=Path, metavar="FILE", help="send to this config's broker and topics")
    add("--model", metavar="NAME", help="whose topics, where that config has several models")
    add("--live", action="store_true", help="send events as they fall due, instead of as a backlog")
    add = parser.add_argument_group("what").add_argument
    add(
        "--predictions",
        type=whole_number,
        metavar="N",
        help=f"how many (default: {DEFAULT_PREDICTIONS}; live: no end)",
    )
    add("--per-day", type=positive_number, default=20_000, metavar="N", help="their rate (default: 20000)")
    add("--per-second", type=positive_number, metavar="N", help="their rate, in place of --per-day")
    add("--label-delay", type=duration, default=MINUTE, metavar="TIME", help="on average (default: 1m)")
    add("--version-every", type=positive_duration, metavar="TIME", help="name versions, a new one this often")
    add("--fault", choices=FAULTS, action="append", default=[], metavar="NAME", help="see below; repeatable")
    add("--fault-after", type=duration, metavar="TIME", help="default: half-way; without an end, 5m")
    add("--start", type=_date, metavar="DATE", help="ISO 8601 (default: so that a backlog ends now)")
    add("--seed", type=whole_number, default=0, metavar="N", help="default: 0")


def run(args: argparse.Namespace) -> None:
    from monitor.cli.terminal import say
    from monitor.simulate.files import write_config, write_events
    from monitor.simulate.workload import Playback

    to_kafka = args.kafka or args.config
    if args.kafka and args.config:
        raise UserError("give --kafka or --config, not both")
    if not to_kafka and (args.live or not args.out):
        raise UserError(
            f"say where to: {'' if args.live else '--out DIR, '}--kafka HOST:PORT or --config FILE"
        )
    count = args.predictions or (math.inf if args.live else DEFAULT_PREDICTIONS)
    workload = _workload(args, count)
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
        broker = {"kafka": {"bootstrap_servers": args.kafka}} if args.kafka else {}
        say(f"Wrote {write_config(args.out, workload, TOPICS, **broker)} and its reference.")
    for episode in workload.episodes:
        say(f"From {moment(episode.start)}: {FAULTS[episode.fault].description}")
    playback = Playback(workload, count)
    batches = _live(playback) if args.live else _backlog(playback, count)
    if to_kafka:
        _send(args, batches)
    else:
        paths = write_events(args.out, batches, args.seed, args.format)
        say(f"Wrote {count:,} predictions to {paths[0]}, and their labels to {paths[1]}.")


def _workload(args: argparse.Namespace, count: float) -> Workload:
    from monitor.simulate.workload import Episode, Workload

    per_day = args.per_second * DAY / SECOND if args.per_second else args.per_day
    length = 0 if count == math.inf else int(count / per_day * DAY)
    extent = length + 2 * args.label_delay
    start = args.start
    if start is None:
        start = floor_to(_now(), SECOND) - (0 if args.live else extent)
    if start < 0 or start + extent >= END_OF_TIME:
        raise UserError(f"{extent / YEAR:,.0f} years of events do not fit between 1970 and 2109")
    after = args.fault_after if args.fault_after is not None else length // 2 or 5 * MINUTE
    return Workload(
        seed=args.seed,
        per_day=per_day,
        start=start,
        label_delay=args.label_delay,
        version_every=args.version_every,
        episodes=tuple(Episode(fault, start + after) for fault in args.fault),
    )


def _backlog(playback: Playback, count: float) -> Iterator[tuple[DataFrame, DataFrame]]:
    from monitor.cli.terminal import progress

    with progress("Simulating", count) as advance:
        for batch in playback.batches():
            yield batch
            advance(batch[0].height)


def _live(playback: Playback) -> Iterator[tuple[DataFrame, DataFrame]]:
    while not playback.finished:
        yield playback.until(_now())
        time.sleep(0.1)


def _send(args: argparse.Namespace, batches: Iterator[tuple[DataFrame, DataFrame]]) -> None:
    from monitor.cli.options import chosen_model
    from monitor.cli.terminal import say
    from monitor.config.events import Topics
    from monitor.config.kafka import KafkaConfig
    from monitor.config.load import load_settings
    from monitor.simulate.topics import send

    if args.config:
        settings = load_settings(args.config)
        name, model = chosen_model(settings, args.model)
        if not model.topics:
            raise UserError(f"{args.config}: models.{name}.topics: this key is required to send events")
        kafka, topics = settings.kafka, model.topics
    else:
        kafka, topics = KafkaConfig(bootstrap_servers=args.kafka), Topics(**TOPICS)
    say(f"Sending to {topics.predictions} and {topics.labels or 'no topic of labels'}.")
    say(f"Sent {send(kafka, topics, batches, args.seed):,} events.")


def _now() -> int:
    return int(time.time() * SECOND)


def _date(text: str) -> int:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("write a date such as 2026-01-05 or 2026-01-05T09:00Z") from None
    return int(when.replace(tzinfo=when.tzinfo or UTC).timestamp() * SECOND)
