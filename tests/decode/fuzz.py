"""Feeds each decoder damaged input: python -m tests.decode.fuzz [--seconds 600] [--seed N] [TARGET...]

A decoder must not raise or hang, must keep the contract of `Events`, and must give each record the same
result alone as in a batch. A file must give events or a UserError.
"""

import argparse
import faulthandler
import gzip
import io
import json
import random
import resource
import tempfile
import time
from collections import Counter
from decimal import Decimal
from functools import cache
from itertools import pairwise
from pathlib import Path

import polars as pl

from monitor.decode.decoder import Decoder
from monitor.decode.events import REASONS
from monitor.errors import UserError
from monitor.files.read import read_events, read_table
from monitor.registry import connect
from monitor.times import END_OF_TIME
from tests.decode.helpers import NOW, RECORDED, cloud_event, encoded, model, structured, tensor
from tests.decode.schemas import RegistryServer, protobuf_classes, serialize

HANG_SECONDS = 120
EVENT = {
    "id": "a17",
    "timestamp": "2026-09-01T10:00:00Z",
    "version": 3,
    "score": 0.71,
    "prediction": 1,
    "label": "0",
    "sex": "female",
    "income": 52000.5,
    "region": "São Paulo",
    "person": {"age": 31},
}
GROUPS = {"sex": {}, "age": {"field": "person.age", "edges": [25]}}
ODD_VALUES = [
    *(
        None,
        True,
        False,
        0,
        -1,
        17,
        17.0,
        -0.0,
        1e-7,
        1e16,
        1e308,
        2**63,
        2**64,
        10**400,
        20240131,
        1.7e9,
        45000,
    ),
    *(
        float("nan"),
        float("inf"),
        [],
        {},
        [[]],
        [1, "a"],
        {"name": 1, "shape": [0]},
        [2**40, 0],
        [[0.1, 0.9]],
    ),
    *(
        "",
        " ",
        "NaN",
        "007",
        "1.0",
        "1e5",
        "\ud800",
        "\x00",
        "x" * 600,
        "1,5",
        "1.234",
        "٣",
        "true",
        "e\u0301",
    ),
    *("01-09-2018", "31/01/24 9:05 PM", "2026-02-30", "2026-09-01 10:00:00.5+02", "9999-12-31T23:59:60Z"),
    *("2026-09-01T10:00:00+99:00", "+999999-01-01T00:00:00Z", "0000-00-00", "1 Jan 2026", "2026-W01-1"),
]
ODD_BYTES = [
    *(
        b"\x00",
        b"\xff",
        b"\x80" * 9,
        b"\xff" * 9 + b"\x01",
        b"\xfe\xff\xff\xff\x0f",
        b"\xef\xbb\xbf",
        b"\x1f\x8b",
    ),
    *(
        b'"',
        b'""',
        b"\\",
        b"\\ud800",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\r",
        b" ",
        b".",
        b"-",
        b"e999",
        b"9" * 5000,
    ),
    *(b"[" * 300, b'{"a":' * 300, b"NaN", b"null", b"^.*$", b"*"),
]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        pieces = [
            b"",
            rng.randbytes(1),
            rng.randbytes(1),
            rng.choice(ODD_BYTES),
            data[rng.randrange(at + 1) : at],
        ]
        data[at : at + rng.choice([0, 1, 1, 1, 4, 1000])] = rng.choice(pieces)
    return bytes(data)


def reshaped(value, rng):
    """The same structure, with some part of it replaced or dropped."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(ODD_VALUES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = reshaped(value[key], rng)
    if rng.random() < 0.1:
        del value[key]
    return value


def mutated(value, headers, rng):
    choice = rng.random()
    if choice < 0.45 and value.startswith(b"{"):
        value = encoded(reshaped(reshaped(json.loads(value), rng), rng))
    elif choice < 0.7:
        value = damaged(value, rng)
    elif choice < 0.8 and headers:
        headers = [(name, rng.choice([text] * 8 + [None, damaged(text, rng)])) for name, text in headers]
    return value, rng.choice([None, None, b"k1", rng.randbytes(4)]), headers


def check(events):
    frame = events.frame
    assert set(events.rejected) <= set(REASONS)
    assert frame["id"].null_count() == 0
    assert frame["time"].is_between(0, END_OF_TIME - 1).all()
    assert (frame["arrived"] >= frame["time"]).all()
    for column in frame:
        assert column.dtype in (pl.String, pl.Float64, pl.Int64, pl.Boolean)
        assert column.dtype != pl.Float64 or column.is_finite().all()


def record_target(config, seeds, schemas=None):
    def run(rng):
        records = [mutated(*rng.choice(seeds), rng) for _ in range(40)]
        cuts = [0, *sorted(rng.sample(range(1, 40), 3)), 40]
        outcomes = []
        for edges in ([0, 40], cuts):
            decoder = Decoder("credit", config, "predictions", schemas=schemas)
            rows, rejections, bad = [], [], Counter()
            for start, end in pairwise(edges):
                values, keys, headers = zip(*records[start:end], strict=True)
                events = decoder.decode(values, keys, [RECORDED] * len(values), headers, now=NOW)
                check(events)
                rows += [(*row[:-1], row[-1] + start) for row in events.frame.rows()]
                rejections += [(record + start, reason) for record, reason in events.rejections]
                bad += events.bad_values
            outcomes.append((rows, rejections, bad, decoder.expire(END_OF_TIME).rejected))
        for whole, parts in zip(*outcomes, strict=True):
            assert whole == parts, [pair for pair in zip(whole, parts, strict=False) if pair[0] != pair[1]][
                :1
            ]
        return Counter(kept=len(rows)) + Counter(reason for _, reason in rejections)

    return run


def server_target(kind):
    v2 = {
        "id": "n",
        "inputs": [tensor("x", [2, 2], ["female", 5, "male", 7.5])],
        "parameters": {"region": "a"},
    }
    answer = {"id": "n", "model_name": "credit", "outputs": [tensor("score", [2, 1], [[0.2], [0.9]], "FP32")]}
    seeds = [(encoded(v2), [("mlserver-model", b"credit")]), (encoded(answer), [])]
    if kind == "kserve":
        bodies = [
            ("request", v2),
            ("request", {"instances": [["male", 1], ["female", 2]]}),
            ("response", answer),
        ]
        bodies += [("response", {"predictions": [{"score": 0.5}, {"score": 0.1}]})]
        seeds = [cloud_event(side, body, metadata='{"X-Age": ["31"]}') for side, body in bodies]
        seeds += [structured(*seed) for seed in seeds] + [(gzip.compress(seeds[0][0]), seeds[0][1])]
    return record_target(model(format={"type": kind, "model": "credit", "columns": ["sex", "income"]}), seeds)


def registry_target(kind):
    event = EVENT | {"timestamp": NOW * 1000, "income": Decimal("5.25"), "tags": {"a": ["b", "c"]}}
    if kind == "protobuf":
        fields = {
            "person": {"sex": "male"},
            "income": {"value": b"\x01", "scale": 2},
            "region": {"value": "x"},
        }
        event = protobuf_classes()[0](id=7, timestamp={"seconds": 1000}, score=0.7, history=[1, 2], **fields)
    with RegistryServer() as server:
        seed = serialize(server, kind, EVENT if kind == "json" else event)
        config = model(format={"registry": {"url": server.url}})
        client = connect(config.format)
        schemas = {known["id"]: client.fetch(known["id"]) for known in server.schemas}
    return record_target(config, [seed], type("Fetched", (), {"fetch": staticmethod(schemas.get)}))


def file_target(kind):
    config = model(groups=GROUPS)

    def written(rng):
        rows = [reshaped(EVENT, rng) if rng.random() < 0.4 else EVENT for _ in range(6)]
        if kind == "jsonl":
            return b"\n".join(json.dumps(row).encode() for row in rows)
        flat = {key: value for key, value in EVENT.items() if key != "person"} | {"person.age": 31}
        if kind == "parquet":
            pl.DataFrame([EVENT] * 6).write_parquet(buffer := io.BytesIO(), compression="uncompressed")
            return buffer.getvalue()
        odd = {rng.choice(list(flat)): rng.choice(ODD_VALUES)}
        rows = [flat.keys(), *((flat | odd if rng.random() < 0.7 else flat).values() for _ in range(6))]
        separator = rng.choice(",;\t")
        return "\n".join(separator.join(map(str, row)) for row in rows).encode(errors="replace")

    def run(rng):
        data = damaged(written(rng), rng) if rng.random() < 0.7 else written(rng)
        if rng.random() < 0.1:
            data = rng.choice([gzip.compress(data), damaged(gzip.compress(data, mtime=0), rng)])
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "events")).write_bytes(data)
            try:
                check(events := read_events(path, config, "predictions"))
                read_table(path)
            except UserError:
                return Counter(refused=1)
        return Counter(kept=events.frame.height) + events.rejected

    return run


TARGETS = {
    "json": lambda: record_target(model(groups=GROUPS), [(encoded(EVENT), [])]),
    "regression": lambda: record_target(model(groups=GROUPS, task="regression"), [(encoded(EVENT), [])]),
    "kserve": lambda: server_target("kserve"),
    "mlserver": lambda: server_target("mlserver"),
    "avro": lambda: registry_target("avro"),
    "protobuf": lambda: registry_target("protobuf"),
    "json-schema": lambda: registry_target("json"),
    "csv": lambda: file_target("csv"),
    "jsonl": lambda: file_target("jsonl"),
    "parquet": lambda: file_target("parquet"),
}


@cache
def _target(name):
    return TARGETS[name]()


def fuzz(name, seed):
    try:
        return _target(name)(random.Random(seed))
    except BaseException as error:
        error.add_note(f"To repeat: python -m tests.decode.fuzz --seed {seed} --seconds 0 {name}")
        raise


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=600, help="for each target")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 40))
    args = parser.parse_args()
    faulthandler.enable()
    for name in args.targets:
        start, rounds, outcomes = time.monotonic(), 0, Counter()
        cpu = time.process_time()
        while not rounds or time.monotonic() - start < args.seconds:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            outcomes += fuzz(name, args.seed + rounds)
            rounds += 1
        spent = f"{time.monotonic() - start:.0f} s ({time.process_time() - cpu:.0f} s of CPU)"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name}: {rounds:,} rounds from seed {args.seed} in {spent}, peak {peak} MB", flush=True)
        print(f"  {dict(outcomes.most_common())}", flush=True)


if __name__ == "__main__":
    main()
