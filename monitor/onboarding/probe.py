"""Looks at live topics: for a sample, and to check a config against their recent events."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from monitor.cluster.charter import Charter, CharterLog
from monitor.cluster.topics import Topics
from monitor.config.events import Stream
from monitor.config.kafka import KafkaConfig
from monitor.config.model import ModelConfig
from monitor.config.settings import Settings
from monitor.daemon.recent import recent_events
from monitor.decode.events import FEATURE, GROUP, REASONS, Events
from monitor.decode.layout import layout
from monitor.errors import Failure, UserError
from monitor.files.jsonlines import read_json_lines
from monitor.files.read import joined
from monitor.files.source import Source
from monitor.kafka import read_recent
from monitor.kafka.libraries import open_client
from monitor.ledger.codebook import Codebook, CodebookState
from monitor.times import DAY, MINUTE, SECOND

SAMPLE = 5000
# Labels come late, so their predictions are looked for further back.
PREDICTIONS_SEARCHED = 50_000
LEAST_FOR_A_RATE = 1000
# Anything shorter may be a burst or a backfill, which says nothing about a day.
SHORTEST_FOR_A_RATE = 30 * MINUTE
# Among fewer people, the baseline may be absent by chance.
LEAST_FOR_A_BASELINE = 20


class EmptyTopic(UserError):
    """There is nothing to sample."""


class Remark(NamedTuple):
    level: Literal["ok", "doubt", "fault"]
    text: str


def sample_topic(kafka: KafkaConfig, topic: str) -> pl.DataFrame:
    """A topic's recent JSON events, as `read_table` would give a file of them."""
    values = [value for batch in read_recent(kafka, topic, SAMPLE) for value in batch.values]
    if not values:
        raise EmptyTopic(f"The topic {topic} is empty. Send some events, or give a sample FILE")
    lines = b"\n".join(b" ".join(value.splitlines()) for value in values)
    source = Source(Path(topic), "jsonl", BytesIO(lines + b"\n"), on_disk=False)
    table = joined(list(read_json_lines(source, None)), source)
    if 2 * table.height < len(values):
        raise UserError(
            f"Most records of {topic} are no JSON objects. Give a sample FILE, and set `format` in the config"
        )
    return table


class Checked(NamedTuple):
    remarks: list[Remark]
    per_day: dict[str, float]  # predictions, by model, where there are enough to tell


def check_topics(settings: Settings) -> Checked:
    """Reads only, and commits nothing."""
    topics = {topic for it in settings.models.values() if it.topics for topic in it.topics.streams()}
    dead_letters = {settings.kafka.dead_letter_topic} if settings.kafka.dead_letter_topic else set()
    with closing(open_client(settings.kafka)) as client:
        present = client.describe(topics | dead_letters).keys()
    remarks, per_day = [Remark("ok", f"Kafka answers at {settings.kafka.bootstrap_servers}.")], {}
    for topic in sorted((topics | dead_letters) - present):
        remarks.append(Remark("fault", f"The topic {topic} does not exist."))
    for name, config in settings.models.items():
        if config.topics is None:
            remarks.append(Remark("fault", f"{name}: it has no `topics`."))
        elif config.topics.streams().keys() <= present:
            events = recent_events(settings, name, {"predictions": PREDICTIONS_SEARCHED, "labels": SAMPLE})
            remarks += [Remark(level, f"{name}: {text}") for level, text in _check_model(config, events)]
            if (predictions := _frame(events, "predictions")).height >= LEAST_FOR_A_RATE:
                if rate := _per_day(predictions["arrived"]):
                    per_day[name] = rate
                else:
                    brief = f"its last {predictions.height:,} predictions span too short a time"
                    remarks.append(Remark("doubt", f"{name}: {brief} to tell its traffic. Give --per-day."))
    return Checked([*remarks, *_check_cluster(settings)], per_day)


def _check_cluster(settings: Settings) -> Iterator[Remark]:
    """What a worker would meet as it starts, except for its rights to write."""
    if not (cluster := settings.cluster):
        return
    log = CharterLog(settings, Topics(cluster))
    try:
        log.read()
        proposal = log.proposal(Charter(shards=cluster.shards).amended(0, settings.models))
    except (UserError, Failure) as refusal:
        yield Remark("fault", str(refusal))
        return
    if not log.charter:
        yield Remark("ok", f"The cluster {cluster.name} does not exist yet; its first worker founds it.")
    elif proposal:
        changes = ", ".join(log.charter.differences(proposal)) or "no model"
        yield Remark("ok", f"Revision {cluster.revision} of the cluster {cluster.name} changes {changes}.")
    else:
        yield Remark("ok", f"The cluster {cluster.name} runs these models.")


def _per_day(arrived: pl.Series) -> float | None:
    times = arrived.to_numpy()
    if times.max() - times.min() < SHORTEST_FOR_A_RATE:
        return None
    # Up to now, so that a nightly batch is not taken to go on all day.
    return len(times) * DAY / float(max(time.time() * SECOND, times.max()) - times.min())


def _check_model(config: ModelConfig, events: dict[str, list[Events]]) -> Iterator[Remark]:
    assert config.topics
    codebook = Codebook(CodebookState(), config)
    for topic, batches in events.items():
        # Of a request and its response, only the later one gives an event.
        if batches and config.topics.requests and not any(it.read for it in batches):
            continue
        unknown = codebook.write(batches, inline_labels=not config.topics.labels)[1].total()
        yield from _losses(topic, batches, unknown, config)
    yield from _absent_baselines(codebook, events)
    predictions, labels = (_frame(events, stream) for stream in ("predictions", "labels"))
    if predictions.height:
        yield from _absent_fields(config, predictions, labels)
    if predictions.height and labels.height:
        yield _match(predictions["id"], labels["id"])
    elif not config.topics.labels and not _has(predictions, "label"):
        yield Remark("doubt", "there are no labels, so error rates cannot be measured.")


def _losses(topic: str, batches: list[Events], unknown: int, config: ModelConfig) -> Iterator[Remark]:
    if not (read := sum(events.read for events in batches)):
        yield Remark("doubt", f"{topic} has no events for it yet, so nothing was checked there.")
        return
    rejected = sum((events.rejected for events in batches), Counter(unknown_class=unknown))
    tolerance = config.findings.quality
    level: Literal["doubt", "fault"] = "fault" if rejected.total() > tolerance * read else "doubt"
    usable = f"{max(read - rejected.total(), 0):,} of the last {read:,} events on {topic} are usable."
    yield Remark(level if rejected else "ok", usable)
    for reason, count in rejected.most_common():
        why = REASONS.get(reason, "The class is neither `positive` nor `negative`.")
        if reason == "no_label":
            why += f" The label was looked for in `{config.fields.label}`; `fields.label` sets that."
        yield Remark(level, f"{count:,} would be rejected as {reason}. {why}")
    for column, count in sum((events.bad_values for events in batches), Counter[str]()).most_common():
        yield Remark(
            "doubt", f"{count:,} values of {column.split(':')[-1]} on {topic} would count as missing."
        )


def _absent_baselines(codebook: Codebook, events: dict[str, list[Events]]) -> Iterator[Remark]:
    frames = [it.frame for batches in events.values() for it in batches]
    for attribute in codebook.attributes:
        name, baseline = attribute.name, attribute.baseline
        given = sum(frame[GROUP + name].count() for frame in frames if GROUP + name in frame.columns)
        if given and baseline is not None and baseline not in attribute.groups:
            yield Remark(
                "fault" if given >= LEAST_FOR_A_BASELINE else "doubt",
                f"none of {given:,} recent values of {name} is its baseline, `{baseline}`, so no gap by "
                f"{name} would be watched. Spell `groups.{name}.baseline` as the events do.",
            )


def _absent_fields(config: ModelConfig, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterator[Remark]:
    later = config.topics and config.topics.attributes and not labels.height
    for name, field, _ in layout(config, "predictions"):
        if name.startswith((GROUP, FEATURE)) and not _has(predictions, name) and not _has(labels, name):
            yield Remark("doubt" if later else "fault", f"no recent event has a usable `{field}`.")
    if not _has(predictions, "score"):
        yield Remark(
            "doubt", f"no recent prediction has a `{config.fields.score}`; only decisions are watched."
        )
    if config.topics and config.topics.labels and labels.height and not _has(labels, "label"):
        yield Remark("fault", f"no recent label event has a `{config.fields.label}`.")


def _match(predictions: pl.Series, labels: pl.Series) -> Remark:
    """Ids describe people, so only their shapes are shown."""
    searched = f"the last {len(predictions):,} predictions"
    if matched := int(labels.is_in(predictions.implode()).sum()):
        return Remark("ok", f"{matched:,} of the last {len(labels):,} labels have their id among {searched}.")
    none = f"none of the last {len(labels):,} labels has its id among {searched}"
    if labels.str.to_lowercase().is_in(predictions.str.to_lowercase().implode()).any():
        return Remark("fault", f"{none}: the ids differ in letter case.")
    ours, theirs = (
        ids.str.replace_all(r"\d*\p{L}[\p{L}\d]*", "x").str.replace_all(r"\d+", "9")
        for ids in (predictions, labels)
    )
    if theirs.is_in(ours.implode()).any():
        return Remark("doubt", f"{none}. They look alike, so these labels may be for older predictions.")
    shapes = f"{ours.mode().sort()[0][:40]} and the labels' like {theirs.mode().sort()[0][:40]}"
    return Remark("fault", f"{none}. The predictions' ids are shaped like {shapes}. Check `fields.id`.")


def _frame(events: dict[str, list[Events]], stream: Stream) -> pl.DataFrame:
    frames = [it.frame for batches in events.values() for it in batches if it.stream == stream]
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def _has(frame: pl.DataFrame, column: str) -> bool:
    return column in frame.columns and frame[column].count() > 0
