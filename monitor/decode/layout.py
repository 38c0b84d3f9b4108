"""Which fields of an event a model reads, and as what."""

from typing import Literal, NamedTuple

from monitor.config.events import Stream
from monitor.config.model import ModelConfig
from monitor.decode.events import FEATURE, GROUP

Kind = Literal["id", "time", "number", "amount", "word", "class"]

_LABEL_ROLES: dict[str, Kind] = {"label": "class", "decision": "class", "weight": "number"}
_PREDICTION_ROLES: dict[str, Kind] = {
    "version": "word",
    "score": "number",
    "prediction": "class",
    **_LABEL_ROLES,
    "entity": "id",
    "twin": "id",
}


class Column(NamedTuple):
    name: str  # in `Events.frame`
    field: str  # in the user's event or file
    kind: Kind


def layout(config: ModelConfig, stream: Stream) -> list[Column]:
    roles: dict[str, Kind] = {"id": "id", "timestamp": "time"}
    roles |= _PREDICTION_ROLES if stream == "predictions" else _LABEL_ROLES
    if config.task == "regression":
        roles = {role: "amount" if kind == "class" else kind for role, kind in roles.items()}
    columns = [
        Column("time" if role == "timestamp" else role, field, kind)
        for role, kind in roles.items()
        if (field := config.fields.name(role, stream))
    ]
    columns += [
        Column(GROUP + name, group.field or name, "number" if group.edges else "word")
        for name, group in config.groups.items()
    ]
    if stream == "predictions":
        columns += [
            Column(FEATURE + name, feature.field or name, "number" if feature.type == "numeric" else "word")
            for name, feature in config.features.items()
        ]
    return columns


def essentials(config: ModelConfig, stream: Stream) -> list[str]:
    """The columns of which an event needs at least one."""
    if stream == "labels":
        return ["label", "decision", *(GROUP + name for name in config.groups)]
    return ["prediction"] if config.task == "multiclass" else ["score", "prediction"]


def fields_of(columns: list[Column]) -> list[str]:
    return list(dict.fromkeys(column.field for column in columns))


def fields_read_as(columns: list[Column], *kinds: Kind) -> set[str]:
    """The fields that no column reads as any other kind."""
    return set(fields_of(columns)) - {column.field for column in columns if column.kind not in kinds}
