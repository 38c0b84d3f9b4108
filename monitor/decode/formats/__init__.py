"""The catalogue of wire formats."""

from monitor.config.format import FormatName
from monitor.decode.formats.base import WireFormat
from monitor.decode.formats.kserve import KServe
from monitor.decode.formats.mlserver import MLServer
from monitor.decode.formats.plain import PlainJson
from monitor.decode.formats.registry import RegistryFramed

FORMATS: dict[FormatName, type[WireFormat]] = {
    "json": PlainJson,
    "registry": RegistryFramed,
    "kserve": KServe,
    "mlserver": MLServer,
}
