"""The predictions of a span of the stream, as the table that a reference file would be."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from monitor.config.events import Stream
from monitor.config.settings import Settings
from monitor.daemon.routes import needs_headers, routes_by_topic
from monitor.decode.events import GROUP, Events
from monitor.decode.schemas import RegistryUnavailable
from monitor.errors import Failure, UserError
from monitor.kafka import read_between
from monitor.state.store import MemoryStore
from monitor.times import moment

# The daemon holds them all in memory for a moment.
MOST_ROWS = 1_000_000
_SERIES = ["id", "version"]


def read_span(settings: Settings, name: str, start: int, end: int, now: int, version: str | None) -> Events:
    """The predictions that Kafka took from `start` until before `end`, with all that has followed them."""
    frames, rejected, rows = [], Counter[str](), 0
    for events in _read(settings, name, "predictions", start, end, now):
        frame = _versioned(events.frame)
        frames.append(frame if version is None else frame.filter(pl.col("version") == version))
        # What was set aside names no version, so it counts by this one's share.
        share = frames[-1].height / frame.height if frame.height else 1
        rejected += Counter({reason: round(share * count) for reason, count in events.rejected.items()})
        if (rows := rows + frames[-1].height) > MOST_ROWS:
            raise UserError(f"the span has over {MOST_ROWS:,} predictions; give a shorter one, or --learn")
    if not rows:
        which = f" of version {version}" if version else ""
        raise UserError(f"Kafka has no usable predictions{which} from {moment(start)} to {moment(end)}")
    predictions = pl.concat(frames, how="diagonal")
    topics = settings.models[name].topics
    if topics and topics.labels:
        # That field of a prediction is then no outcome.
        predictions = predictions.drop("label", strict=False)
    ids = predictions["id"].unique().implode()

    def later(stream: Stream, since: int) -> list[pl.DataFrame]:
        batches = _read(settings, name, stream, since, None, now)
        return [events.frame.filter(pl.col("id").is_in(ids)) for events in batches]

    follow_ups = later("labels", start)
    # An id that is scored again takes the labels from then on.
    successors = later("predictions", end) if follow_ups else []
    return Events("predictions", with_follow_ups(predictions, successors, follow_ups), rejected)


def with_follow_ups(
    predictions: pl.DataFrame, successors: list[pl.DataFrame], follow_ups: list[pl.DataFrame]
) -> pl.DataFrame:
    """Joins by the ledger's rules, which cannot be used here: they keep no features."""
    moment = pl.when("timed").then("time")
    table = _versioned(predictions).sort("time", maintain_order=True)
    table = table.filter(pl.struct(*_SERIES, moment).is_first_distinct()).with_row_index("row")
    if not follow_ups:
        return table.drop("row")
    others = (_versioned(frame).filter("timed").select(*_SERIES, "time") for frame in successors)
    owners = pl.concat([table.select(*_SERIES, "time", "row"), *others], how="diagonal")
    owners = owners.unique([*_SERIES, "time"], keep="first", maintain_order=True)
    # The first prediction of an id also takes what came before it.
    first = pl.col("time") == pl.col("time").min().over(_SERIES)
    owners = owners.with_columns(time=pl.when(first).then(0).otherwise("time")).sort("time")
    said = pl.concat(follow_ups, how="diagonal").drop("version", strict=False)
    late = [
        name for name in said.columns if name in ("label", "decision", "weight") or name.startswith(GROUP)
    ]
    said = said.join(owners.select(_SERIES).unique(), on="id").sort("time", *late)
    latest = (
        said.join_asof(owners, on="time", by=_SERIES, check_sortedness=False)
        .group_by("row")
        .agg(pl.col(late).drop_nulls().last().name.prefix("late "))
    )
    table = table.join(latest, on="row", how="left", maintain_order="left")
    for name in late:
        sources = [f"late {name}", *([name] if name in table.columns else [])]
        # A prediction's own attribute stands. Anything else is corrected by what follows.
        table = table.with_columns(pl.coalesce(sources[:: -1 if name.startswith(GROUP) else 1]).alias(name))
    return table.drop("row", pl.selectors.starts_with("late "))


def _versioned(frame: pl.DataFrame) -> pl.DataFrame:
    version = pl.col("version").fill_null("") if "version" in frame.columns else pl.lit("")
    return frame.with_columns(version=version)


def _read(
    settings: Settings, name: str, stream: Stream, start: int, end: int | None, now: int
) -> Iterator[Events]:
    headers = needs_headers(settings.models[name])
    for topic, routes in routes_by_topic(settings, MemoryStore()).items():
        for route in (it for it in routes if it.model == name and it.decoder.stream == stream):
            for batch in read_between(settings.kafka, topic, start, end, headers=headers):
                try:
                    yield route.decode(batch, now)
                except RegistryUnavailable as outage:
                    raise Failure(str(outage)) from None
