"""What the formats of model servers share: a request and its response become one event a row."""

from typing import Any, NamedTuple

from monitor.decode.events import Rejected
from monitor.decode.formats.base import Headers, Records, Rows, Setup, WireFormat
from monitor.decode.formats.halves import Half, Halves, Side
from monitor.decode.formats.tensors import request_rows, response_rows
from monitor.decode.objects import find_field, lookup_in
from monitor.decode.values import UNUSABLE, text_of
from monitor.words import folded, word

# A value that is copied to every row, such as a header, is unusable past this length.
MAX_SHARED_LENGTH = 512


class Logged(NamedTuple):
    """One record, out of its server's envelope."""

    side: Side
    name: tuple[str, ...]  # the same on both halves, and on nothing else
    id: object
    body: dict[str, Any]
    metadata: dict[str, Any]
    stamp: object = None


class InferenceLog(WireFormat):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.format = setup.config.format
        self._halves = Halves(setup.waiting, setup.secret)
        self._id, self._time, self._version = (
            str(setup.config.fields.name(role, "predictions")) for role in ("id", "timestamp", "version")
        )

    def unwrap(self, value: bytes | None, key: bytes | None, headers: Headers | None) -> Logged | None:
        """None for a record that is not this model's."""
        raise NotImplementedError

    def is_ours(self, model: object) -> bool:
        if not isinstance(model, str) or not model:
            raise Rejected("no_model")
        return folded(model) == folded(self.format.model)

    def read(self, records: Records) -> Rows:
        table: dict[str, list[Any]] = {field: [] for field in self.setup.fields}
        places: list[int] = []
        keys: list[str | None] = []
        times: list[int] = []
        rejections = []
        for place, (value, key, time, headers) in enumerate(zip(*records[:4], strict=True)):
            try:
                logged = self.unwrap(value, key, headers)
                halves = self._complete(logged, _believed(time, records.now)) if logged else ()
            except Rejected as rejected:
                rejections.append((place, rejected.reason))
                continue
            if halves:
                size = halves[0].size
                for field, values in table.items():
                    values.extend(self._column(field, halves))
                # The request's id counts: for one without, a server makes up its own.
                keys += _numbered(halves[-1].id, size)
                places += [place] * size
                times += [max(half.time for half in halves)] * size
        return Rows(lambda key: table.get(key) or [None] * len(places), places, rejections, keys, times)

    def expire(self, now: int) -> list[str]:
        return [f"lone_{side}" for side in self._halves.expire(now - self.format.wait)]

    def _complete(self, logged: Logged, time: int) -> tuple[Half, ...]:
        """The halves of a whole event, the response first, once they are there."""
        if self.format.responses_only:
            return (self._half(logged, time),) if logged.side == "response" else ()
        pair, displaced = self._halves.meet(logged.name, self._half(logged, time))
        if displaced:
            raise Rejected(f"lone_{logged.side}")
        if pair and pair[0].size != pair[1].size:
            raise Rejected("bad_encoding")
        return pair[::-1] if pair else ()

    def _half(self, logged: Logged, time: int) -> Half:
        """Only the fields that the model reads are kept."""
        body = logged.body
        rows = request_rows(body, self.format.columns) if logged.side == "request" else response_rows(body)
        whole = {"parameters": body.get("parameters"), "metadata": logged.metadata, logged.side: body}
        whole |= {self._time: logged.stamp, self._version: body.get("model_version")}
        in_rows, in_whole = lookup_in(rows), lookup_in([whole])
        own, shared = {}, {}
        row_keys = set().union(*rows)
        for field in self.setup.fields:
            keys = {field, field.partition(".")[0]}
            values = find_field(in_rows, field) if keys & row_keys else []
            if values.count(None) < len(values):
                own[field] = [UNUSABLE if isinstance(value, list | dict) else value for value in values]
            elif not keys.isdisjoint(whole) and (value := find_field(in_whole, field)[0]) is not None:
                shared[field] = _short(value)
        return Half(logged.side, time, _short(logged.stamp), len(rows), own, shared, _short(logged.id))

    def _column(self, field: str, halves: tuple[Half, ...]) -> list[Any]:
        for half in halves:
            if field in half.own:
                return half.own[field]
        value = next((half.shared[field] for half in halves if field in half.shared), None)
        return _numbered(value, halves[0].size) if field == self._id else [value] * halves[0].size


def _believed(time: int, now: int) -> int:
    """A half from the future would never expire."""
    return time if 0 <= time <= now else now


def _short(value: object) -> str | None:
    text = text_of(value)
    return UNUSABLE if text and len(text) > MAX_SHARED_LENGTH else text


def _numbered(name: str | None, size: int) -> list[str | None]:
    """Rows that share their request's id are told apart by their place in it."""
    if size == 1 or name is None or name == UNUSABLE or not word(name):
        return [name] * size
    return [f"{name}:{row}" for row in range(size)]
