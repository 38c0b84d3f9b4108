"""What every dashboard has: variables, findings as annotations, and links to the others."""

import json

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from grafana.panels import SOURCE, by, series


def variable(label, selector, *, many=False, default=None):
    """The values that `label` has in `selector`."""
    query = f"label_values({selector}, {label})"
    built = dashboard.QueryVariable(label).label(label.capitalize()).datasource(SOURCE)
    built.query(query).definition(query).sort(model.VariableSort.ALPHABETICAL_ASC)
    built.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    if many:
        return built.multi(True).include_all(True).current(model.VariableOption(text="All", value="$__all"))
    return built.current(model.VariableOption(text=default, value=default)) if default else built


def slice_variables(attributes=None):
    """Version and window, and the attribute where a selector of `attributes` is given."""
    variables = [
        variable(
            "version", series("window_predictions", version=None, window=None, attribute="all"), default="all"
        ),
        variable("window", series("window_start_timestamp_seconds", window=None), default="1d"),
    ]
    return [*variables, variable("attribute", attributes)] if attributes else variables


def board(name, description, variables, sections, *, many_models=False):
    """The JSON text. `sections` holds lists of panels, by heading."""
    built = dashboard.Dashboard(f"gapwatch / {name}").uid(f"gapwatch-{name.lower()}").description(description)
    built.tags(["gapwatch"]).readonly().refresh("30s").time("now-6h", "now").timezone("utc")
    built.tooltip(model.DashboardCursorSync.CROSSHAIR)
    for each in (
        *_target_variables(),
        variable("model", series("model_configured", model=None), many=many_models),
    ):
        built.with_variable(each)
    for each in variables:
        built.with_variable(each)
    built.annotation(_findings())
    others = dashboard.DashboardLink("gapwatch").type(model.DashboardLinkType.DASHBOARDS).tags(["gapwatch"])
    built.link(others.include_vars(True).keep_time(True))
    for heading, panels in sections.items():
        built.with_row(dashboard.Row(heading))
        for panel in panels:
            built.with_panel(panel)
    finished = built.build()
    for number, panel in enumerate(finished.panels, 1):
        panel.id_val = number
    for control in (*finished.links, *finished.annotations.list_val):
        control.placement = None  # the SDK's default hides them in a menu
    return json.dumps(finished, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


def _target_variables():
    return [
        dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"),
        variable("job", "gapwatch_build_info", many=True).all_value(".+"),
        variable("instance", 'gapwatch_build_info{job=~"$job"}', many=True).all_value(".+"),
    ]


def _findings():
    expr = by(
        "model, kind, severity, message", "finding_info", version=None, attribute=None, severity="!info"
    )
    annotation = (
        dashboard.AnnotationQuery().name("Findings").datasource(SOURCE).enable(True).icon_color("red")
    )
    return (
        annotation.expr(expr)
        .title_format("{{model}}: {{kind}}")
        .text_format("{{message}}")
        .tag_keys("severity")
    )
