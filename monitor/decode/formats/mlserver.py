"""MLServer's Kafka topics: v2 requests on one, responses on another."""

from monitor.decode.events import Rejected
from monitor.decode.formats.base import Headers, header
from monitor.decode.formats.inference import InferenceLog, Logged
from monitor.decode.formats.tensors import parse_body
from monitor.decode.values import text_of


class MLServer(InferenceLog):
    def unwrap(self, value: bytes | None, key: bytes | None, headers: Headers | None) -> Logged | None:
        asked = text_of(header(headers, "mlserver-model"))
        if asked and not self.is_ours(asked):
            return None
        body = parse_body(value)
        if not self.is_ours(asked or body.get("model_name")):
            return None
        # As in the server, the record's key comes before the body's id.
        name = text_of(key or body.get("id"))
        if not name:
            raise Rejected("no_id")
        metadata = {title: text_of(text) for title, text in headers or ()}
        # A request may list the `outputs` that it wants, so only `inputs` tells the two apart.
        return Logged("request" if "inputs" in body else "response", (name,), name, body, metadata)
