"""The monitor itself: lag, rejections, the join, label delay and the cluster."""

from grafana.board import board, slice_variables
from grafana.panels import EVERYONE, by, for_each_model, lines, newest, number, per_second, series


def _state(title, description, expr, good, bad, colour="red"):
    return number(title, description, "none", expr, words={1: (good, "green"), 0: (bad, colour)})


def _health():
    used = f"{series('state_size_bytes')} / {series('state_limit_bytes')}"
    of_workers = for_each_model(f"{used} and on (job, instance) {series('cluster_judge')}")
    return [
        _state(
            "Brokers",
            "Whether the brokers answer every gapwatch. The demo has none.",
            f"min({series('kafka_reachable')})",
            "answering",
            "unreachable",
        ),
        _state(
            "Reading",
            "While a model catches up, its numbers describe the past and its new findings notify no one.",
            f"1 - max(min by (model) ({newest('catching_up')}))",
            "current",
            "catching up",
            "orange",
        ),
        _state(
            "Evaluation",
            "Whether each model's last evaluation worked.",
            f"min({newest('evaluation_success')})",
            "working",
            "failing",
        ),
        _state(
            "Reference",
            "Drift raises findings only once the reference is complete.",
            f"min({newest('reference_ready')})",
            "complete",
            "learning",
            "orange",
        ),
        _state(
            "Config",
            "After a refused reload, the config before it keeps running.",
            f"min({series('config_reload_success')})",
            "loaded",
            "reload refused",
        ),
        number(
            "Disk budget used",
            "The fullest state against its max_state_size, past which waiting events expire early. "
            "A cluster's workers are added up, with their spare copies, so its figure is an upper bound.",
            "percentunit",
            f"max(sum by (model) ({of_workers}) or {used})",
            alarm_from=0.9,
        ),
    ]


def _reading():
    rejected = per_second("model, stream, reason", "rejected_events_total")
    in_all = per_second("model, stream", "rejected_events_total")
    return [
        lines(
            "Events read",
            "Predictions and labels read each second, rejected ones included.",
            "cps",
            {"{{model}} {{stream}}": per_second("model, stream", "events_total")},
        ),
        lines(
            "Events rejected",
            "Events set aside each second, with a line for each reason that occurs, and repeats dropped.",
            "cps",
            {
                "{{model}} {{stream}}: {{reason}}": f"{rejected} > 0 or {in_all} == 0",
                "{{model}} repeats": per_second("model", "repeated_events_total"),
            },
        ),
        lines(
            "Behind the clock",
            "How far each model's event time is from the present. It follows the slowest partition.",
            "s",
            {"{{model}}": by("model", "delay_seconds")},
            width=8,
        ),
        lines(
            "Kafka lag",
            "Records not yet counted, by topic. A partition whose lag is unknown is left out, as are "
            "those of a cluster's missing shards.",
            "short",
            {"{{topic}}": f"sum by (topic) (max by (topic, partition) ({series('kafka_lag_records')}))"},
            width=8,
        ),
        lines(
            "Records lost unread",
            "Records that were deleted or damaged before gapwatch read them. Should be zero.",
            "cps",
            {"{{topic}}": per_second("topic", "kafka_lost_records_total")},
            width=8,
        ),
    ]


def _join():
    return [
        lines(
            "Labels matched",
            "Labels that found their prediction each second, beside all events on the labels' side.",
            "cps",
            {
                "{{model}} matched": per_second("model", "labels_matched_total"),
                "{{model}} read": per_second("model", "events_total", stream="labels"),
            },
        ),
        lines(
            "Waiting in the join",
            "Predictions without a label, and labels without a prediction. The latter should stay few.",
            "short",
            {"{{model}} {{stream}}": by("model, stream", "join_waiting")},
        ),
        lines(
            "Left the join unmatched",
            "`horizon` is as configured; `disk_budget` is early, for lack of room; `reused_id` is an id "
            "predicted too often.",
            "cps",
            {"{{model}} {{reason}}": per_second("model, reason", "join_expired_total")},
        ),
        lines(
            "Label delay",
            "Time from a prediction to its label, for the labels that became known in the window.",
            "s",
            {"{{model}} {{statistic}}": by("model, statistic", "label_delay_seconds", **EVERYONE)},
        ),
    ]


def _labels():
    return [
        lines(
            "Label coverage by $attribute",
            "The share of the window's predictions that have a label so far. It is low in a window shorter "
            "than the delay; what matters is that groups are alike.",
            "percentunit",
            {"{{model}} {{group}}": by("model, group", "label_coverage_ratio")},
        ),
        lines(
            "Mean label delay by $attribute",
            "Time from a prediction to its label, for the labels that became known in the window.",
            "s",
            {"{{model}} {{group}}": by("model, group", "label_delay_seconds", statistic="mean")},
        ),
    ]


def _process():
    return [
        lines(
            "State on disk",
            "The size of each instance's state.",
            "bytes",
            {"{{instance}}": series("state_size_bytes")},
            width=8,
        ),
        lines(
            "Peak memory",
            "The most resident memory that each process has had since it started.",
            "bytes",
            {"{{instance}}": series("peak_memory_bytes")},
            width=8,
        ),
        lines(
            "Evaluation time",
            "Time to compute the metrics. Reading waits meanwhile: keep it well under evaluate_every.",
            "s",
            {"{{instance}}": series("evaluation_duration_seconds")},
            width=8,
        ),
    ]


def _cluster():
    stale, heard = series("cluster_stale_shards"), series("cluster_shard_heard_timestamp_seconds")
    silence = (
        f"{series('last_evaluation_timestamp_seconds')} - on (job, instance) group_right () ({heard} > 0)"
    )
    running = f"sum by (job, instance) ({series('cluster_shard_running')})"
    return [
        number("Workers", "Workers that answer.", "none", f"count({series('cluster_judge')})", width=6),
        number(
            "Shards missing",
            "Shards that have not reported for 20 s. While there is one, the models' time stands still.",
            "none",
            f"max(min by (model) ({for_each_model(stale)}))",
            alarm_from=1,
            width=6,
        ),
        number(
            "Workers superseded",
            "Workers with an older revision of the config. They take no shards.",
            "none",
            f"sum({series('cluster_worker_superseded')})",
            alarm_from=1,
            width=6,
        ),
        number(
            "Models retallying",
            "After a new config or reference, a model has no statistics until all shards have caught up.",
            "none",
            f"sum({by('model', 'cluster_retallying')})",
            alarm_from=1,
            width=6,
        ),
        lines(
            "Shards on each worker",
            "The shards that each worker runs. One that is being restored is not counted.",
            "none",
            {"{{instance}}": f"{running} or on (job, instance) 0 * {series('cluster_judge')}"},
        ),
        lines(
            "Since each shard's last report",
            "A few seconds while it runs. All rise together while no worker is the judge.",
            "s",
            {"{{job}} shard {{shard}}": f"min by (job, shard) ({silence})"},
        ),
    ]


def build():
    sections = {
        "Health": _health(),
        "Reading": _reading(),
        "The join": _join(),
        "Labels by group": _labels(),
        "The process": _process(),
        "The cluster, if there is one": _cluster(),
    }
    variables = slice_variables(series("label_coverage_ratio", attribute="!all"))
    return board("Pipeline", __doc__, variables, sections, many_models=True)
