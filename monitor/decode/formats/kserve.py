"""KServe's inference logger: CloudEvents, in binary or structured mode."""

from base64 import b64decode
from typing import Any

from monitor.decode.events import Rejected
from monitor.decode.formats.base import Headers, header
from monitor.decode.formats.halves import Side
from monitor.decode.formats.inference import InferenceLog, Logged
from monitor.decode.formats.tensors import MAX_BODY_BYTES, parse_body
from monitor.decode.jsontext import parse_object

_SIDES: dict[str, Side] = {
    "org.kubeflow.serving.inference.request": "request",
    "org.kubeflow.serving.inference.response": "response",
}


class KServe(InferenceLog):
    def unwrap(self, value: bytes | None, key: bytes | None, headers: Headers | None) -> Logged | None:
        event: dict[str, Any] = {
            name[3:].lower(): text.decode(errors="replace")
            for name, text in headers or ()
            if name[:3].lower() == "ce_" and text is not None
        }
        content_type = (header(headers, "content-type") or b"").lower()
        structured = content_type.startswith(b"application/cloudevents") or "type" not in event
        if structured:
            event = parse_object(value, MAX_BODY_BYTES)
        if not isinstance(event.get("type"), str) or not isinstance(event.get("id"), str) or not event["id"]:
            raise Rejected("bad_encoding")
        side = _SIDES.get(event["type"])
        if side is None or (event.get("component") or self.format.component) != self.format.component:
            return None
        if not self.is_ours(event.get("inferenceservicename")):
            return None
        body = _data(event) if structured else parse_body(value)
        name = (str(event.get("namespace")), event["id"])
        label_id = event["id"] if body.get("id") in (None, "") else body["id"]
        return Logged(side, name, label_id, body, _metadata(event.get("metadata")), event.get("time"))


def _data(event: dict[str, Any]) -> dict[str, Any]:
    data = event.get("data")
    if isinstance(data, dict):
        return data
    try:
        return parse_body(data.encode() if isinstance(data, str) else b64decode(event["data_base64"]))
    except (KeyError, TypeError, ValueError):
        raise Rejected("bad_encoding") from None


def _metadata(text: object) -> dict[str, Any]:
    """The logged HTTP headers. Each comes as a list, of which the first counts."""
    try:
        headers = parse_object(text.encode(errors="replace")) if isinstance(text, str) else {}
    except Rejected:
        return {}
    first = {name: values[0] for name, values in headers.items() if isinstance(values, list) and values}
    return {name.lower(): value for name, value in first.items()} | first
