"""The monitor itself: lag, rejections, the join and label delay."""

from grafana.board import board, slice_variables
from grafana.panels import EVERYONE, by, lines, number, per_second, series


def _state(title, description, expr, good, bad, colour="red"):
    return number(title, description, "none", expr, words={1: (good, "green"), 0: (bad, colour)})


def _health():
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
            f"1 - max({series('catching_up')})",
            "current",
            "catching up",
            "orange",
        ),
        _state(
            "Evaluation",
            "Whether each model's last evaluation worked.",
            f"min({series('evaluation_success')})",
            "working",
            "failing",
        ),
        _state(
            "Reference",
            "Drift raises findings only once the reference is complete.",
            f"min({series('reference_ready')})",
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
            "The fullest state against its max_state_size, past which waiting events expire early.",
            "percentunit",
            f"max({series('state_size_bytes')} / {series('state_limit_bytes')})",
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
            "Records not yet counted, by topic. A partition whose lag is unknown is left out.",
            "short",
            {"{{topic}}": f"sum by (topic) ({by('topic, partition', 'kafka_lag_records')})"},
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


def build():
    sections = {
        "Health": _health(),
        "Reading": _reading(),
        "The join": _join(),
        "Labels by group": _labels(),
        "The process": _process(),
    }
    variables = slice_variables(series("label_coverage_ratio", attribute="!all"))
    return board("Pipeline", __doc__, variables, sections, many_models=True)
