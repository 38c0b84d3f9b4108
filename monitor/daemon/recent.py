"""A model's newest events, from all the partitions of its topics. Nothing is committed or stored."""

from collections.abc import Mapping

from monitor.config.events import Stream
from monitor.config.settings import Settings
from monitor.daemon.clock import wall_time
from monitor.daemon.routes import needs_headers, routes_by_topic
from monitor.decode.events import Events
from monitor.kafka import read_recent
from monitor.state.store import MemoryStore


def recent_events(settings: Settings, model: str, counts: Mapping[Stream, int]) -> dict[str, list[Events]]:
    """By topic, of the streams that have a count."""
    headers, events = needs_headers(settings.models[model]), {}
    for topic, routes in routes_by_topic(settings, MemoryStore()).items():
        for route in routes:
            if route.model == model and (count := counts.get(route.decoder.stream)):
                batches = read_recent(settings.kafka, topic, count, headers=headers)
                events[topic] = [route.decode(batch, wall_time()) for batch in batches]
    return events
