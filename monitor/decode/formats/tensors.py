"""The bodies of inference requests and responses, v2 (Open Inference Protocol) and v1, as rows."""

import math
import zlib
from itertools import chain
from typing import Any

from monitor.decode.events import Rejected
from monitor.decode.jsontext import parse_object
from monitor.decode.values import widened

MAX_BODY_BYTES = 8 << 20
MAX_ROWS = 50_000

Row = dict[str, Any]


def parse_body(body: bytes | None) -> dict[str, Any]:
    """Loggers drop the Content-Encoding header, so a gzipped body is known by its first bytes."""
    if body and body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_BODY_BYTES + 1)
        except zlib.error:
            raise Rejected("bad_encoding") from None
    return parse_object(body, MAX_BODY_BYTES)


def request_rows(body: dict[str, Any], columns: list[str]) -> list[Row]:
    """
    >>> request_rows({"instances": [[31, "f"]]}, ["age", "sex"])
    [{'age': 31, 'sex': 'f', 'instances': [31, 'f']}]
    """
    return _rows(body, "instances" if "instances" in body else "inputs", columns)


def response_rows(body: dict[str, Any]) -> list[Row]:
    """
    >>> response_rows({"outputs": [{"name": "p", "shape": [2, 2], "data": [0.9, 0.1, 0.3, 0.7]}]})
    [{'p': [0.9, 0.1]}, {'p': [0.3, 0.7]}]
    """
    return _rows(body, "predictions" if "predictions" in body else "outputs", [])


def _rows(body: dict[str, Any], key: str, columns: list[str]) -> list[Row]:
    content = body.get(key)
    if isinstance(content, dict):  # v1, column by column
        table = content
    elif not isinstance(content, list):
        raise Rejected("bad_encoding")
    elif content and all(isinstance(item, dict) and "shape" in item and "name" in item for item in content):
        table = {
            str(tensor["name"]): _tensor(tensor, len(columns) * (len(content) == 1)) for tensor in content
        }
    else:
        table = {key: content}
    if not all(isinstance(cells, list) for cells in table.values()):
        raise Rejected("bad_encoding")
    sizes = set(map(len, table.values()))
    if len(sizes) != 1:
        raise Rejected("bad_encoding")
    if sizes.pop() > MAX_ROWS:
        raise Rejected("oversized")
    return [
        _row(dict(zip(table, cells, strict=True)), key, columns)
        for cells in zip(*table.values(), strict=True)
    ]


def _row(cells: Row, key: str, columns: list[str]) -> Row:
    if isinstance(cells.get(key), dict):  # v1, an object a row
        cells = cells | cells[key]
    row = {
        name: cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for name, cell in cells.items()
    }
    if not columns:
        return row
    for cell in cells.values():
        values = cell if isinstance(cell, list) else [cell]
        if len(values) == len(columns):
            return dict(zip(columns, values, strict=True)) | row
    # The model's inputs have changed; naming them by position would put numbers under wrong names.
    raise Rejected("bad_encoding")


def _tensor(tensor: dict[str, Any], width_of_one_row: int) -> list[Any]:
    """A tensor's cell in each row. Its data is row-major, flat or nested."""
    shape, data = tensor["shape"], tensor.get("data")
    if not isinstance(shape, list) or len(shape) > 32 or not all(type(n) is int and n >= 0 for n in shape):
        raise Rejected("bad_encoding")
    data = data if isinstance(data, list) else [data]
    while data and all(isinstance(item, list) for item in data):
        data = list(chain.from_iterable(data))
    if len(data) != math.prod(shape):
        raise Rejected("bad_encoding")
    if tensor.get("datatype") == "FP32":
        data = [widened(value) if type(value) is float else value for value in data]
    if shape == [width_of_one_row]:
        return [data]
    width = math.prod(shape[1:])
    return [data[start : start + width] for start in range(0, len(data), width)] if width > 1 else data
