import base64
import contextlib
import gzip
import socket
import ssl
import urllib.error
import urllib.request

import pytest

from monitor.config.settings import Http
from monitor.daemon.http import Page, Server
from monitor.errors import Failure, UserError
from tests.services.certificates import Certificates

BODY = b"metric 1\n" * 1000


@contextlib.contextmanager
def serving(**config):
    server = Server(Http(**{"port": 0} | config), {"/healthz": lambda: None, "/readyz": lambda: "restoring"})
    server.pages = {"/metrics": Page(BODY)}
    with contextlib.closing(server):
        yield server


def get(url, context=None, **headers):
    try:
        reply = urllib.request.urlopen(
            urllib.request.Request(url, headers=headers), timeout=5, context=context
        )
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.read()


def test_pages_probes_and_gzip():
    with serving() as server:
        assert get(f"{server.url}/metrics?x=1") == (200, BODY)
        assert gzip.decompress(get(f"{server.url}/metrics", **{"Accept-Encoding": "gzip"})[1]) == BODY
        assert get(f"{server.url}/healthz") == (200, b"ok\n")
        assert get(f"{server.url}/readyz") == (503, b"restoring\n")
        assert get(f"{server.url}/other")[0] == 404
        server.pages = {}
        assert get(f"{server.url}/metrics")[0] == 503


def test_the_token_guards_all_but_the_probes(tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    with serving(token_file=tmp_path / "token") as server:
        url = f"{server.url}/metrics"
        assert get(url)[0] == 401
        for wrong in ("Bearer s3cre", "Bearer ", "Basic a", "Bearer é"):
            assert get(url, Authorization=wrong)[0] == 401
        assert get(url, Authorization="Bearer s3cret") == (200, BODY)
        assert get(url, Authorization="Basic " + base64.b64encode(b"me:s3cret").decode())[0] == 200
        assert get(f"{server.url}/healthz")[0] == 200


def test_tls_serves_while_another_client_is_silent_and_never_in_plain_text(tmp_path):
    files = Certificates(tmp_path)
    with (
        serving(tls={"cert_file": files.server, "key_file": files.server_key}) as server,
        socket.create_connection(server.server_address),
    ):
        assert get(f"{server.url}/metrics", ssl.create_default_context(cafile=files.ca)) == (200, BODY)
        with pytest.raises((ConnectionError, urllib.error.URLError)):
            get(server.url.replace("https", "http") + "/metrics")


def test_unusable_settings_are_explained(tmp_path):
    (tmp_path / "empty").touch()
    with pytest.raises(UserError, match="is empty"), serving(token_file=tmp_path / "empty"):
        pass
    with pytest.raises(UserError, match=r"http\.tls"), serving(tls={"cert_file": "gone", "key_file": "gone"}):
        pass
    with serving() as first, pytest.raises(Failure, match="in use"), serving(port=first.server_address[1]):
        pass
