"""A secured daemon: logins, HTTPS with a token, and what its state and log give away."""

import json
import ssl
import urllib.request
from contextlib import closing
from urllib.error import HTTPError

import pytest

from monitor.state.rocks import RocksStore
from tests.daemon.process import Gapwatch
from tests.daemon.traffic import labels, predictions
from tests.services import wait_until
from tests.services.kafka import PASSWORD, USERNAME


class Secured(Gapwatch):
    def __init__(self, folder, config, kafka):
        super().__init__(folder)
        self.files = files = kafka.certificates
        self.token = "first-token"
        (folder / "token").write_text(f"{self.token}\n")
        (folder / "password").write_text(f"{PASSWORD}\n")
        broker = {
            "bootstrap_servers": kafka.address("SASL"),
            "tls": {"ca_file": str(files.ca)},
            "sasl": {"mechanism": "SCRAM-SHA-512", "username": USERNAME, "password_file": "password"},
        }
        tls = {"cert_file": str(files.server), "key_file": str(files.server_key)}
        http = {"port": self.port, "tls": tls, "token_file": "token"}
        self.configure(config | {"kafka": broker, "http": http, "log": {"format": "json", "level": "debug"}})

    def get(self, path, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        request = urllib.request.Request(f"https://{self.address}{path}", headers=headers)
        context = ssl.create_default_context(cafile=self.files.ca)
        with urllib.request.urlopen(request, timeout=10, context=context) as reply:
            return reply.read().decode()


def test_a_secured_daemon_counts_exactly_and_gives_nothing_away(kafka, topics, config, tmp_path):
    ids = [f"private-{n}" for n in range(10)]
    kafka.produce(
        topics["predictions"], [*predictions(ids, person="private-name", note="private"), b"{private"]
    )
    kafka.produce(topics["labels"], labels([*ids[:6], "private-unmatched"]))
    state = tmp_path / "state"
    state.mkdir(mode=0o755)
    with Secured(tmp_path, config(fields={"entity": "person"}), kafka) as daemon:
        assert daemon.wait_for_events(18).confusion("1h") == (0, 0, 0, 6)
        for path in ("/", "/metrics", "/status.json"):
            with pytest.raises(HTTPError, match="401"):
                daemon.get(path, token="wrong")
        assert daemon.get("/healthz", token="wrong") == "ok\n"

        (tmp_path / "token").write_text("second-token")
        daemon.reload()
        daemon.wait_for_log("Reloaded")
        with pytest.raises(HTTPError, match="401"):
            daemon.get("/metrics")
        daemon.token = "second-token"
        daemon.wait_for_events(18)

        (tmp_path / "password").write_text("mistyped-password")
        daemon.reload()
        daemon.wait_for(lambda metrics: metrics.total("config_reload_success") == 0)
        kafka.produce(topics["labels"], labels(ids[6:]))
        wait_until(lambda: daemon.metrics().confusion("1h") == (0, 0, 0, 10), 60)
        daemon.stop()

    assert [path for path in (state, *state.rglob("*")) if path.stat().st_mode & 0o077] == []
    with closing(RocksStore(state, read_only=True)) as store:  # the files are compressed
        stored = [b"".join(entry) for table in (store.meta, store.rows) for entry in table.scan_prefix(b"")]
    assert len(stored) > 11
    assert not any(secret.encode() in entry for entry in stored for secret in ("private", PASSWORD, "-token"))

    refused = daemon.run_to_its_end()
    assert refused.returncode == 2
    log = daemon.log.read_text() + refused.stderr
    entries = [json.loads(line) for line in log.splitlines()]
    assert entries[-1]["level"] == "critical"
    assert "refused" in entries[-1]["message"]
    assert not any(secret in log for secret in ("private", PASSWORD, "mistyped", "-token"))
