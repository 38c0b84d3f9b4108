"""Small ways to write records and look at what they become."""

import json

from monitor.config.model import ModelConfig
from monitor.decode.decoder import Decoder

NOW = 1_790_000_000_000
RECORDED = NOW - 5000


def model(**settings):
    features = {"income": {"type": "numeric"}, "region": {"type": "categorical"}}
    return ModelConfig(**{"groups": {"sex": {}}, "features": features} | settings)


def encoded(event):
    return event if event is None or isinstance(event, bytes) else json.dumps(event).encode()


def decode(*events, config=None, stream="predictions", keys=None, times=None, headers=None, decoder=None):
    decoder = decoder or Decoder("credit", config or model(), stream)
    size = len(events)
    values = [encoded(event) for event in events]
    return decoder.decode(values, keys or [None] * size, times or [RECORDED] * size, headers, now=NOW)


def column(events, name):
    return events.frame[name].to_list()


def tensor(name, shape, data, datatype="FP64"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def cloud_event(side, body, id="r1", **attributes):
    """The value and headers of what KServe's logger sends, in binary mode."""
    attributes = {
        "specversion": "1.0",
        "id": id,
        "type": f"org.kubeflow.serving.inference.{side}",
        "source": "http://localhost:9081/",
        "time": "2026-09-01T10:00:00Z" if side == "request" else "2026-09-01T10:00:01Z",
        "inferenceservicename": "credit",
        "namespace": "risk",
        "component": "predictor",
        "metadata": "{}",
    } | attributes
    headers = [(f"ce_{name}", value.encode()) for name, value in attributes.items()]
    return encoded(body), [*headers, ("content-type", b"application/json")]


def structured(value, headers, **data):
    event = {name[3:]: text.decode() for name, text in headers if name.startswith("ce_")}
    event |= data or {"data": json.loads(value)}
    return encoded(event), [("content-type", b"Application/CloudEvents+json; charset=UTF-8")]
