import base64
import json
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from monitor.config.kafka import KafkaConfig
from monitor.kafka import AccessDenied, Producer, Unreachable, read_recent
from tests.kafka.reading import Recorder, read_all
from tests.services.certificates import Certificates
from tests.services.kafka import PASSWORD, USERNAME

PASSWORD_MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


def unsigned_token(lifetime=3600):
    parts = [{"alg": "none"}, {"sub": USERNAME, "iat": time.time() - 7200, "exp": time.time() + lifetime}]
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


@pytest.fixture
def token_url():
    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
            granted = (login, form) == (
                f"{USERNAME}:{PASSWORD}",
                b"grant_type=client_credentials&scope=kafka",
            )
            self.send_response(200 if granted else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": unsigned_token(), "expires_in": 3600}).encode())

    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


def assert_round_trip(kafka, config):
    topic = kafka.create_topic()
    with Producer(config) as producer:
        producer.send(topic, [b"hello"])
    assert read_all(config, topic).values == [b"hello"]


def assert_denied(config, hint, topic="events"):
    with pytest.raises(AccessDenied, match=hint) as denial:
        read_all(config, topic)
    return str(denial.value)


def test_tls(kafka, secure):
    assert_round_trip(kafka, secure("TLS"))


def test_mutual_tls_with_an_encrypted_key(kafka, secure):
    files = {
        "cert_file": kafka.certificates.client,
        "key_file": kafka.certificates.encrypted_client_key("sesame"),
    }
    assert_round_trip(kafka, secure("MTLS", **files, key_password="sesame"))
    assert_denied(secure("MTLS", **files), "key_password")


@pytest.mark.parametrize("mechanism", PASSWORD_MECHANISMS)
def test_password_from_a_file(kafka, secure, mechanism, tmp_path):
    (file := tmp_path / "password").write_text(f"{PASSWORD}\n")
    assert_round_trip(
        kafka, secure("SASL", {"mechanism": mechanism, "username": USERNAME, "password_file": file})
    )


def test_token_from_a_file(kafka, secure, tmp_path):
    (file := tmp_path / "token").write_text(unsigned_token())
    assert_round_trip(kafka, secure("SASL", {"mechanism": "OAUTHBEARER", "token_file": file}))


def test_token_from_an_issuer(kafka, secure, token_url):
    sasl = {"mechanism": "OAUTHBEARER", "token_url": token_url, "username": USERNAME, "scope": "kafka"}
    assert_round_trip(kafka, secure("SASL", sasl | {"password": PASSWORD}))
    assert_denied(secure("SASL", sasl | {"password": "wrong"}), "token_url.*401")


@pytest.mark.parametrize("mechanism", PASSWORD_MECHANISMS)
def test_a_wrong_password_is_refused_and_never_shown(secure, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    config = secure("SASL", {"mechanism": mechanism, "username": USERNAME, "password": "hunter2"})
    assert "hunter2" not in assert_denied(config, "refused the login") + caplog.text + repr(config)


def test_an_expired_token_is_refused(secure):
    assert_denied(
        secure("SASL", {"mechanism": "OAUTHBEARER", "token": unsigned_token(-3600)}), "refused the login"
    )


def test_wrong_certificates_are_refused(secure, tmp_path):
    assert_denied(secure("TLS", ca_file=Certificates(tmp_path).ca), "TLS with Kafka failed")
    assert_denied(secure("TLS", ca_file=None), "TLS with Kafka failed")
    assert_denied(secure("MTLS"), "TLS with Kafka failed")


def test_the_host_name_is_checked(secure):
    config = secure("TLS")
    by_name = config.bootstrap_servers.replace("127.0.0.1", "localhost")
    assert_denied(config.model_copy(update={"bootstrap_servers": by_name}), "TLS with Kafka failed")


def test_missing_files_are_named(secure, tmp_path):
    assert_denied(secure("TLS", ca_file=tmp_path / "absent.pem"), "absent.pem")
    sasl = {"mechanism": "PLAIN", "username": USERNAME, "password_file": tmp_path / "absent.txt"}
    assert_denied(secure("SASL", sasl), "absent.txt")


@pytest.mark.parametrize("allowed", [ACLOperation.ALTER_CONFIGS, ACLOperation.DESCRIBE])
def test_a_topic_that_may_not_be_read(kafka, secure, allowed):
    topic = kafka.create_topic()
    with kafka.admin() as admin:
        resource = ResourcePattern(ResourceType.TOPIC, topic)
        admin.create_acls([ACL(f"User:{USERNAME}", "*", allowed, ACLPermissionType.ALLOW, resource)])
    kafka.produce(topic, [b"private"])
    config = secure("SASL", {"mechanism": "PLAIN", "username": USERNAME, "password": PASSWORD})
    assert_denied(config, f"denies access to the topic {topic}", topic)


@pytest.mark.slow
@pytest.mark.parametrize(("listener", "tls"), [("TLS", False), ("PLAINTEXT", True), ("SASL", True)])
def test_the_wrong_protocol_for_a_listener_points_at_the_config(kafka, library, listener, tls):
    options = {"ca_file": kafka.certificates.ca} if tls else None
    config = KafkaConfig(bootstrap_servers=kafka.address(listener), client=library, tls=options)
    with pytest.raises(Unreachable, match=r"kafka\.tls and kafka\.sasl"):
        read_recent(config, "events", 1)


@pytest.mark.slow
def test_a_password_is_rotated_while_running(faulty_kafka, secure, tmp_path):
    broker, topic = faulty_kafka, faulty_kafka.create_topic()
    user, file = f"{topic}-user", tmp_path / "password"

    def set_password(password):
        admin = AdminClient({"bootstrap.servers": broker.bootstrap_servers})
        change = UserScramCredentialUpsertion(
            user, ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), password
        )
        admin.alter_user_scram_credentials([change])[user].result(30)

    set_password(b"old")
    file.write_text("old")
    config = secure("SASL", {"mechanism": "SCRAM-SHA-512", "username": user, "password_file": file})
    with Recorder(config, [topic]) as reader:
        reader.until_caught_up()
        set_password(b"new")
        broker.restart()
        reader.until(lambda: "refused the login" in (reader.status().problem or ""))
        file.write_text("new")
        broker.produce(topic, [b"hello"])
        assert reader.until_caught_up(1).values == [b"hello"]
