"""What came in, what was set aside, and how the join is doing."""

from monitor.decode.events import REASONS
from monitor.pages.blocks import Block, Column, Section, Table, Tile, Tiles
from monitor.pages.view import View

LOSSES = [Column("what", "What"), Column("why", "Why"), Column("count", "Count", "count")]
_EXPIRY = {
    "horizon": "They waited for the other side of the join for the whole horizon.",
    "disk_budget": "The state reached max_state_size before the other side of the join came.",
    "reused_id": "Their id was used again too often.",
}


def section(view: View) -> Section | None:
    if not view.series("events_total"):
        return None
    tiles = [
        Tile("Predictions read", view.total("events_total", stream="predictions")),
        Tile("Events set aside", view.total("rejected_events_total")),
    ]
    if view.time:
        topics = view.config.topics.streams() if view.config.topics else {}
        # A worker knows the lag of its own shards' partitions only.
        whose = ", this worker's part" if view.series("cluster_judge") else ""
        tiles += [
            Tile("Labels matched", view.total("labels_matched_total")),
            Tile("Repeats dropped", view.total("repeated_events_total")),
            Tile("Awaiting a label", view.total("join_waiting", stream="predictions")),
            Tile("Labels with no prediction", view.total("join_waiting", stream="labels")),
            Tile(
                "Median label delay",
                float(view.values("label_delay_seconds", statistic="median")[0]),
                "seconds",
            ),
            *(
                Tile(f"Latest of the {own['stream']}", 1000 * seconds, "time")
                for own, seconds in view.series("last_event_timestamp_seconds")
            ),
            Tile("Behind the clock", view.total("delay_seconds"), "seconds"),
            *(Tile(f"Lag of {it}{whose}", view.total("kafka_lag_records", topic=it)) for it in topics),
        ]
    rejected = REASONS | {"unknown_class": "The class is neither the positive nor the negative one."}
    losses = [
        *(
            (f"{own['stream']} set aside", rejected.get(own["reason"], own["reason"]), n)
            for own, n in view.series("rejected_events_total")
        ),
        *(
            (f"{own['stream']} unmatched", _EXPIRY.get(own["reason"], own["reason"]), n)
            for own, n in view.series("join_expired_total")
        ),
        *(
            (f"values of {own['column'].split(':')[-1]}", "They are unusable, and count as missing.", n)
            for own, n in view.series("bad_values_total")
        ),
    ]
    rows = [{"what": what[0].upper() + what[1:], "why": why, "count": n} for what, why, n in losses if n]
    blocks: list[Block] = [
        Tiles([tile for tile in tiles if tile.value == tile.value], title=""),
        Table(LOSSES, rows, title="Not counted"),
    ]
    return Section("pipeline", "Pipeline" if view.time else "Input", "Counts since the first event.", blocks)
