"""The HTTP port. It serves pages that were made beforehand, so no request touches the engine."""

import base64
import binascii
import contextlib
import gzip
import hmac
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from prometheus_client.exposition import gzip_accepted

from monitor.config.settings import Http
from monitor.errors import Failure, UserError

MAX_CONNECTIONS = 64
IDLE_SECONDS = 10
_GZIP_FROM_BYTES = 1000


@dataclass(frozen=True)
class Page:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.body, compresslevel=1)


# Called on a request's thread: None while all is well, else what is wrong.
Probe = Callable[[], str | None]


class Access:
    """The certificate and token, read from their files. Building a new one picks up rotated files."""

    def __init__(self, config: Http) -> None:
        self.tls = None
        if config.tls:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            try:
                self.tls.load_cert_chain(config.tls.cert_file, config.tls.key_file, password="")
            except OSError as error:
                files = f"{config.tls.cert_file} and {config.tls.key_file}"
                raise UserError(
                    f"http.tls: {files} are no PEM certificate and key: {error.strerror}"
                ) from None
        self._token = config.token.get_secret_value().encode() if config.token else None
        if config.token_file:
            try:
                self._token = config.token_file.read_bytes().strip()
            except OSError as error:
                raise UserError(f"http.token_file: {config.token_file}: {error.strerror}") from None
            if not self._token:
                raise UserError(f"http.token_file: {config.token_file} is empty")

    def allows(self, authorization: str) -> bool:
        if self._token is None:
            return True
        scheme, _, credentials = authorization.partition(" ")
        offered = credentials.strip().encode("latin-1")
        if scheme.lower() == "basic":  # which a browser can ask its user for
            try:
                offered = base64.b64decode(offered).partition(b":")[2]
            except binascii.Error:
                return False
        return hmac.compare_digest(offered, self._token)


class Server(ThreadingHTTPServer):
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, config: Http, probes: Mapping[str, Probe]) -> None:
        """`probes` need no token."""
        self.access = Access(config)
        self.probes = probes
        self.pages: Mapping[str, Page] = {}
        self._host = config.host
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        try:
            super().__init__((config.host, config.port), _Handler)
        except OSError as error:
            address = f"{config.host}:{config.port}"
            raise Failure(
                f"cannot listen on {address}: {error.strerror}. Choose another port or host"
            ) from None
        threading.Thread(target=self.serve_forever, args=(0.1,), name="http", daemon=True).start()

    @property
    def url(self) -> str:
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"{'https' if self.access.tls else 'http'}://{host}:{self.server_address[1]}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own waits for a reverse DNS look-up

    def verify_request(self, *_: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # On the request's own thread, so that a slow handshake holds up no one else.
        try:
            with contextlib.suppress(OSError):
                request.settimeout(IDLE_SECONDS)
                tls = self.access.tls
                with tls.wrap_socket(request, server_side=True) if tls else request as connection:
                    super().finish_request(connection, client_address)
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        page = self._page(self.path.partition("?")[0])
        zipped = len(page.body) > _GZIP_FROM_BYTES and gzip_accepted(self.headers.get("Accept-Encoding", ""))
        body = page.gzipped if zipped else page.body
        self.send_response(page.status)
        self.send_header("Content-Type", page.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        if zipped:
            self.send_header("Content-Encoding", "gzip")
        if page.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", 'Basic realm="gapwatch"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def _page(self, path: str) -> Page:
        if path in self.server.probes:
            problem = self.server.probes[path]()
            return _unavailable(problem) if problem else Page(b"ok\n")
        if not self.server.access.allows(self.headers.get("Authorization", "")):
            return Page(b"Send the token: `Authorization: Bearer TOKEN`.\n", status=HTTPStatus.UNAUTHORIZED)
        if not (pages := self.server.pages):
            return _unavailable("gapwatch is starting")
        return pages.get(path) or Page(b"No such page. Try / or /metrics.\n", status=HTTPStatus.NOT_FOUND)

    def version_string(self) -> str:
        return "gapwatch"

    def log_message(self, *_: Any) -> None:
        """Requests are not logged."""


def _unavailable(problem: str) -> Page:
    return Page(f"{problem}\n".encode(), status=HTTPStatus.SERVICE_UNAVAILABLE)
