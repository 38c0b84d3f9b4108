"""Write a commented config from a sample of predictions: a file, or a live topic of JSON events.

  gapwatch init validation.csv --group sex race --label repaid -o gapwatch.yaml
  gapwatch init --topic loans.decisions --labels-topic loans.outcomes --group sex --use-case credit

It tells columns by their names and values, and asks where it cannot. A file of 1,000 rows or more also
becomes the reference for drift. Credentials for Kafka come from GAPWATCH_KAFKA__* variables.
"""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.cli.options import add_groups, chosen_groups, output_file
from monitor.errors import UserError
from monitor.onboarding.usecases import GENERAL, USE_CASES

if TYPE_CHECKING:
    from monitor.config.kafka import KafkaConfig
    from monitor.onboarding.roles import Sample

COLUMNS = {
    "score": "the model's score",
    "prediction": "the model's decision",
    "label": "the true outcome",
    "id": "what joins a label to its prediction",
    "timestamp": "when the prediction was made",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, nargs="?", metavar="FILE", help="CSV, JSON Lines or Parquet, gzipped or not")
    add_groups(parser)
    add("-o", "--output", type=output_file, metavar="OUT.yaml", help="default: standard output")
    add("--force", action="store_true", help="overwrite OUT.yaml")
    add("--model", type=_model_name, default="model", metavar="NAME", help="its name in metrics and alerts")
    add("--use-case", choices=USE_CASES, help="picks the fairness criteria, and says why")
    add("--labels", type=Path, metavar="FILE", help="a sample of the labels, where they come apart")
    add("--learn-reference", action="store_true", help="learn it from the stream, and not from FILE")
    add = parser.add_argument_group("columns and classes, where it cannot tell").add_argument
    for role, meaning in COLUMNS.items():
        add(f"--{role}", metavar="COL", help=meaning)
    add("--task", choices=["binary", "multiclass", "regression"], help="what the model predicts")
    add("--threshold", type=float, metavar="X", help="scores from X up are positive")
    add("--positive", metavar="V", help="the positive class (default: 1, true or yes)")
    add("--positive-prediction", metavar="V", help="the same, where decisions spell it differently")
    add("--favourable", choices=["positive", "negative"], help="the decision people want")
    add("--high-score", choices=["positive", "negative"], help="what a high score means")
    add = parser.add_argument_group(
        "Kafka: written to the config, and sampled if there is no FILE"
    ).add_argument
    add("--topic", metavar="TOPIC", help="of the predictions")
    add("--labels-topic", metavar="TOPIC", help="of the labels")
    add("--bootstrap-servers", metavar="HOST:PORT", help="default: localhost:9092")


def run(args: argparse.Namespace) -> None:
    from monitor.cli.terminal import say, warn
    from monitor.onboarding.draft import Draft, Wishes

    if not args.topic and (args.labels_topic or not args.file):
        raise UserError("give the predictions' --topic" if args.file else "give a sample: FILE, or --topic")
    if args.output and args.output.exists() and not args.force:
        raise UserError(f"{args.output} exists already; --force overwrites it")
    kafka = _kafka(args.bootstrap_servers)
    topics = {"predictions": args.topic, "labels": args.labels_topic}
    wishes = Wishes(
        args.model,
        chosen_groups(args),
        {role: name for role in COLUMNS if (name := getattr(args, role))},
        args.positive,
        args.positive_prediction,
        args.threshold,
        args.high_score,
        args.favourable,
        USE_CASES.get(args.use_case, GENERAL),
        {stream: topic for stream, topic in topics.items() if topic},
        kafka.bootstrap_servers,
        _reference_path(args),
        args.task,
    )
    draft = Draft(wishes, *_samples(args, kafka))
    for doubt in draft.doubts:
        warn(doubt)
    if args.output:
        args.output.write_text(draft.text, encoding="utf-8")
        say(f"Wrote {args.output}. Read it, and then: gapwatch validate --config {args.output}", stderr=True)
    else:
        sys.stdout.write(draft.text)


def _samples(args: argparse.Namespace, kafka: KafkaConfig) -> tuple[Sample, Sample | None]:
    from monitor.cli.terminal import warn
    from monitor.files.read import read_table
    from monitor.onboarding.probe import EmptyTopic, sample_topic
    from monitor.onboarding.roles import Sample

    labels = Sample(str(args.labels), read_table(args.labels)) if args.labels else None
    if args.file:
        return Sample(str(args.file), read_table(args.file)), labels
    predictions = Sample(args.topic, sample_topic(kafka, args.topic))
    if args.labels_topic and not labels:
        try:
            labels = Sample(args.labels_topic, sample_topic(kafka, args.labels_topic))
        except EmptyTopic:
            warn(f"{args.labels_topic} is empty. Check `fields` and `positive` once labels come.")
    return predictions, labels


def _kafka(bootstrap_servers: str | None) -> KafkaConfig:
    from pydantic import ValidationError

    from monitor.config.load import explain
    from monitor.config.settings import Settings

    kafka = {"bootstrap_servers": bootstrap_servers} if bootstrap_servers else {}
    try:
        # For the environment's overrides. Settings needs a model, and any will do.
        return Settings(kafka=kafka, models={"any": {"groups": ["any"]}}).kafka
    except ValidationError as error:
        raise UserError(explain(error, Settings)) from None


def _reference_path(args: argparse.Namespace) -> str | None:
    """Relative where the sample lies in the config's folder, so that the two can move together."""
    if args.learn_reference or not args.file or not args.file.is_file():
        return None
    path: Path = args.file.resolve()
    folder = args.output.parent.resolve() if args.output else None
    return str(path.relative_to(folder) if folder and path.is_relative_to(folder) else path)


def _model_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", text):
        raise argparse.ArgumentTypeError("a name may hold letters, digits, `_`, `.` and `-`, at most 100")
    return text
