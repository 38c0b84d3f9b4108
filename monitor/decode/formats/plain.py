"""One JSON object a record."""

from monitor.decode.formats.base import Records, Rows, Setup, WireFormat
from monitor.decode.jsontext import ObjectParser


class PlainJson(WireFormat):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._parser = ObjectParser(setup.fields)

    def read(self, records: Records) -> Rows:
        return Rows(*self._parser.parse(records.values))
