"""A small model server that tells gapwatch of each decision and, later, of each outcome.

python examples/model_server.py [BROKER] [PORT]
curl localhost:8000/predict -d '{"income": 52000, "debt": 9000, "sex": "female"}'
curl localhost:8000/outcome -d '{"id": "THE ID FROM THE ANSWER", "repaid": true}'
"""

import json
import logging
import math
import queue
import sys
import threading
import uuid
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kafka import KafkaProducer
from kafka.errors import KafkaError

VERSION = "2027-01"
log = logging.getLogger("model_server")


class EventLog:
    """Sends on a thread of its own, so that a request never waits for Kafka or fails with it."""

    def __init__(self, broker):
        self._producer = KafkaProducer(bootstrap_servers=broker, acks="all", linger_ms=50)
        self._waiting = queue.Queue(maxsize=100_000)
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def send(self, topic, event):
        try:
            self._waiting.put_nowait((topic, event | {"timestamp": datetime.now(UTC).isoformat()}))
        except queue.Full:
            _lost("the queue is full")

    def close(self):
        self._waiting.put(None)
        self._thread.join(10)
        self._producer.close(10)

    def _send_all(self):
        for topic, event in iter(self._waiting.get, None):
            try:
                self._producer.send(topic, json.dumps(event).encode(), event["id"].encode()).add_errback(
                    _lost
                )
            except KafkaError as error:
                _lost(error)


def _lost(why):
    log.warning("An event was not sent: %s", why)


def predict(events, request):
    inputs = {name: float(request[name]) for name in ("income", "debt")}
    score = 0.5 + 0.5 * math.tanh(1 - 3 * inputs["debt"] / max(inputs["income"], 1))  # your model here
    answer = {"id": str(uuid.uuid4()), "score": score, "prediction": int(score >= 0.5)}
    # The protected attribute goes to the monitor, and not into the model.
    events.send("credit.predictions", answer | inputs | {"version": VERSION, "sex": request.get("sex")})
    return answer


def outcome(events, request):
    events.send("credit.labels", {"id": str(request["id"]), "label": request["repaid"]})
    return {}


def serve(broker="localhost:9092", port="8000"):
    routes = {"/predict": predict, "/outcome": outcome}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = json.dumps(routes[self.path](events, request)).encode()
            except (KeyError, TypeError, ValueError):
                self.send_error(400)
                return
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer)

    with (
        closing(EventLog(broker)) as events,
        ThreadingHTTPServer(("127.0.0.1", int(port)), Handler) as server,
    ):
        server.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve(*sys.argv[1:])
