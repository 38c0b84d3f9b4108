"""What the dashboards are made of: queries that follow the variables, and a few kinds of panel."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from grafana_foundation_sdk.builders import barchart, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from monitor.export.metrics import all_metrics

SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
EVERYONE = {"attribute": "all", "group": "all"}
# The matcher that a label gets unless a query says otherwise.
_FOLLOWED = {"model": "~$model", "version": "$version", "window": "$window", "attribute": "$attribute"}


def series(name: str, **matchers: str | None) -> str:
    """A selector for gapwatch_NAME. A value may start with `~` (regex) or `!` (not); None lifts a matcher."""
    metric = all_metrics()[f"gapwatch_{name}"]
    assert set(matchers) <= set(metric.labels), f"{metric.name} lacks one of {list(matchers)}"
    followed = {label: value for label, value in _FOLLOWED.items() if label in metric.labels}
    chosen = {"job": "~$job", "instance": "~$instance"} | followed | matchers
    return f"{metric.name}{{{', '.join(_matcher(*each) for each in chosen.items() if each[1] is not None)}}}"


def _matcher(label: str, value: str) -> str:
    operator = {"~": "=~", "!": "!="}.get(value[0])
    return f'{label}{operator}"{value[1:]}"' if operator else f'{label}="{value}"'


def newest(name: str, **matchers: str | None) -> str:
    """A model's gauge, from the one instance that has come furthest. The others' values and words differ."""
    time = series("event_time_seconds")
    others = f"{time} unless topk by (model) (1, {time})"
    return f"({series(name, **matchers)} unless on (job, instance, model) ({others}))"


def by(labels: str, name: str, **matchers: str | None) -> str:
    """A model's gauge, counted once however many instances serve it."""
    return f"max by ({labels}) ({newest(name, **matchers)})"


def for_each_model(expr: str) -> str:
    """A process's value for each model that it serves. A cluster's workers are known by their models."""
    return f"{series('model_configured')} * on (job, instance) group_left () ({expr})"


def per_second(labels: str, name: str, **matchers: str | None) -> str:
    """The median of the instances. A worker's counter stands while its copy is stale, and then jumps."""
    rates = f"sum by (job, instance, {labels}) (rate({series(name, **matchers)}[$__rate_interval]))"
    was_stale = f"max_over_time({series('cluster_stale_shards')}[$__rate_interval]) > 0"
    steady = f"quantile by ({labels}) (0.5, {rates} unless on (job, instance) {was_stale})"
    return f"({steady} or min by ({labels}) ({rates}))"


def labelled(labels: str, **matchers: str | None) -> str:
    """A multiclass model counts each label once per class, in four cells."""
    cells = by(f"{labels}, outcome", "confusion", **matchers)
    return f"sum by ({labels}) ({cells}) / ceil(count by ({labels}) ({cells}) / 4)"


def lines(title, description, unit, queries: Mapping[str, str], *, limits: Sequence[str] = (), width=12):
    """`queries` are by legend. `limits` are drawn dashed, as the tolerance."""
    panel = _panel(timeseries.Panel(), title, description, unit, width, 8)
    panel.legend(common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM))
    panel.tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    panel.show_points(styles.VisibilityMode.NEVER).line_width(2)
    legends = [*queries.items(), *zip(("tolerance", "-tolerance"), limits, strict=False)]
    for ref, (legend, expr) in zip(ascii_uppercase, legends, strict=False):
        panel.with_target(_query(ref, expr).legend_format(legend).range())
    # By query and not by name, as a group may have any name.
    for ref in ascii_uppercase[len(queries) : len(legends)]:
        dashed = {"custom.lineStyle": {"fill": "dash", "dash": [8, 8]}, "custom.lineWidth": 1}
        panel.override_by_query(ref, _properties(dashed | _colour("red")))
    return panel


def band(title, description, name: str, *, limits: Sequence[str] = (), **matchers):
    """A statistic inside its shaded interval, in one small panel for each chosen group."""
    ends = {"value": name, "lower": f"{name}_lower", "upper": f"{name}_upper"}
    queries = {end: by("group", metric, group="~$group", **matchers) for end, metric in ends.items()}
    panel = lines(title, description, "none", queries, limits=limits, width=24)
    edge = _colour("blue") | {"custom.lineWidth": 0}
    panel.override_by_name("value", _properties(_colour("blue")))
    panel.override_by_name("lower", _properties(edge))
    panel.override_by_name(
        "upper", _properties(edge | {"custom.fillBelowTo": "lower", "custom.fillOpacity": 20})
    )
    return per_group(panel)


def per_group(panel):
    return panel.repeat("group").repeat_direction("h").max_per_row(4)


def number(title, description, unit, expr, *, legend="", alarm_from=None, words=None, width=4):
    """`words` gives each value's text and colour. No data is grey and says so: it never looks healthy."""
    panel = _panel(stat.Panel(), title, description, unit, width, 4).no_value("no data")
    panel.with_target(_query("A", expr).legend_format(legend or title).instant())
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    panel.graph_mode(styles.BigValueGraphMode.NONE)
    if legend:
        panel.text_mode(styles.BigValueTextMode.VALUE_AND_NAME)
    if words:
        results = {str(key): model.ValueMappingResult(*told) for key, told in words.items()}
        panel.mappings([model.ValueMap(options=results)])
    return panel.thresholds(_steps("text", alarm_from))


def rows(title, description, unit, labels: Sequence[str], values: Mapping[str, str], *, units=None, width=24):
    """A table with a column for each of `labels`, and one for each query, by heading."""
    panel = _panel(table.Panel(), title, description, unit, width, 8).filterable(True)
    _merge(panel, labels, values)
    for heading, own in (units or {}).items():
        panel.override_by_name(heading, _properties({"unit": own}))
    return panel


def findings(title, **matchers):
    """The open findings in words."""
    labels = ["severity", "model", "version", "kind", "message"]
    about = "model, version, kind, attribute, group, subject"
    unfollowed = {"version": None, "attribute": None}
    opened = by(about, "finding_opened_timestamp_seconds", **unfollowed)
    told = by(f"{about}, severity, message", "finding_info", **unfollowed | matchers)
    expr = f"min by ({', '.join(labels)}) (1000 * {told} * on ({about}) group_left () {opened})"
    description = (
        "What gapwatch has concluded, whatever window is shown. Severity `info` notifies no one: another "
        "finding is the notification, or there is too little data. Also empty while gapwatch is down."
    )
    panel = rows(title, description, "string", labels, {"opened": expr}, units={"opened": "dateTimeAsIso"})
    for narrow in ("severity", "model", "version", "kind", "opened"):
        panel.override_by_name(
            narrow, _properties({"custom.width": 170 if narrow in ("kind", "opened") else 100})
        )
    wrapped = {"custom.cellOptions": {"type": "auto", "wrapText": True}, "custom.wrapText": True}
    panel.override_by_name("message", _properties(wrapped))
    return panel.sort_by([common.TableSortByFieldState().display_name("opened").desc(True)])


def matrix(title, description, unit, expr, *, down: str, across: str, width=24):
    """A table of one value by two labels, shaded by its size."""
    panel = _panel(table.Panel(), title, description, unit, width, 12).decimals(3).min(0)
    panel.with_target(_table_query("A", expr))
    options = {"rowField": down, "columnField": across, "valueField": "Value", "emptyValue": "null"}
    panel.with_transformation(model.DataTransformerConfig("groupingToMatrix", options=options))
    shaded = {"custom.cellOptions": {"type": "color-background"}, "color": {"mode": "continuous-blues"}}
    return _keep_text(panel).override_by_field_type("number", _properties(shaded))


def bars(title, description, unit, label: str, values: Mapping[str, str], *, width=12):
    """Bars side by side for each value of `label`."""
    panel = _panel(barchart.Panel(), title, description, unit, width, 10).x_field(label)
    panel.legend(common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM))
    _merge(panel.x_tick_label_rotation(-30), [label], values)
    return panel.with_transformation(
        model.DataTransformerConfig("sortBy", options={"sort": [{"field": label}]})
    )


def _panel(panel, title, description, unit, width, height):
    return (
        panel.title(title).description(description).unit(unit).span(width).height(height).datasource(SOURCE)
    )


def _query(ref, expr):
    return prometheus.Dataquery().ref_id(ref).expr(expr).datasource(SOURCE)


def _table_query(ref, expr):
    return _query(ref, expr).instant().format(PromQueryFormat.TABLE)


def _merge(panel, labels, values):
    refs = ascii_uppercase[: len(values)]
    for ref, expr in zip(refs, values.values(), strict=True):
        panel.with_target(_table_query(ref, expr))
    fields = [f"Value #{ref}" for ref in refs] if len(refs) > 1 else ["Value"]
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate([*labels, *fields])},
        "renameByName": dict(zip(fields, values, strict=True)),
    }
    panel.with_transformation(model.DataTransformerConfig("merge", options={}))
    panel.with_transformation(model.DataTransformerConfig("organize", options=layout))
    _keep_text(panel)


def _keep_text(panel):
    """Grafana gives labels the panel's unit as well, which would show the group `2` as 200%."""
    return panel.override_by_field_type("string", _properties({"unit": "string"}))


def _steps(base, alarm_from):
    alarms = [] if alarm_from is None else [model.Threshold(alarm_from, "red")]
    steps = [model.Threshold(None, base), *alarms]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def _colour(name):
    return {"color": {"mode": "fixed", "fixedColor": name}}


def _properties(values):
    return [model.DynamicConfigValue(key, value) for key, value in values.items()]
