"""Apache Kafka: one KRaft node on loopback. `make kafka` runs this module."""

import base64
import contextlib
import fcntl
import hashlib
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError

from tests.services.certificates import Certificates
from tests.services.process import TOOLS, Service, free_port, require, wait_until

POM = Path(__file__).with_name("pom.xml")
JVM_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
SECURE_LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"}
USERNAME, PASSWORD = "gapwatch", "correct-horse"


def broker_jars():
    """The folder of the broker's jars, fetched with Maven on first use."""
    folder = TOOLS / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print("Fetching Apache Kafka with Maven", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            subprocess.run([require("mvn"), "--batch-mode", "--quiet", "--file", POM, *goal], check=True)
            partial.rename(folder)
    return folder


class Kafka(Service):
    """`secure` adds the listeners TLS, MTLS and SASL (over TLS); `address(listener)` finds them."""

    def __init__(self, folder, port=None, secure=False):
        super().__init__(folder)
        self.ports = {"PLAINTEXT": port or free_port(), "CONTROLLER": free_port()}
        self.certificates = Certificates(self.folder / "tls") if secure else None
        if secure:
            self.ports |= {listener: free_port() for listener in SECURE_LISTENERS}
        self.bootstrap_servers = self.address()
        self.data = self.folder / "data"
        self._java = [require("java"), *JVM_OPTIONS, "-cp", f"{broker_jars()}/*"]
        self._properties = self.folder / "server.properties"
        settings = self._settings() | (self._security_settings() if secure else {})
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self._format()

    def address(self, listener="PLAINTEXT"):
        return f"127.0.0.1:{self.ports[listener]}"

    def command(self):
        self._log_start = self.log.stat().st_size
        return [*self._java, "kafka.Kafka", self._properties]

    def is_ready(self):
        return b"Kafka Server started" in self.log.read_bytes()[self._log_start :]

    def admin(self):
        """A kafka-python admin client, for a `with` block."""
        return contextlib.closing(KafkaAdminClient(bootstrap_servers=self.bootstrap_servers))

    def producer(self, **options):
        """A kafka-python producer, for a `with` block."""
        return contextlib.closing(KafkaProducer(bootstrap_servers=self.bootstrap_servers, **options))

    def create_topic(self, name=None, partitions=1, configs=None):
        """Create a topic and return its name, which is a new one unless given."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        with self.admin() as admin:
            topic = {"num_partitions": partitions, "replication_factor": 1, "configs": configs or {}}
            admin.create_topics({name: topic})
            admin.wait_for_topics([name])
        return name

    def delete_topic(self, name):
        with self.admin() as admin:
            admin.delete_topics([name])
            wait_until(lambda: name not in admin.list_topics())

    def produce(self, topic, values, **record):
        """Write byte strings and wait for them. `record` may give partition, key, timestamp_ms, headers."""
        with self.producer(linger_ms=20) as producer:
            sent = [producer.send(topic, value, **record) for value in values]
            producer.flush()
            for future in sent:
                future.get()

    def published(self, topic, group="gapwatch"):
        """The sum of the offsets that the group has committed for the topic."""
        offsets = {}
        with self.admin() as admin, contextlib.suppress(KafkaError):  # a new broker has no coordinator yet
            offsets = admin.list_group_offsets(group)[group]
        return sum(each.offset for partition, each in offsets.items() if partition.topic == topic)

    def _settings(self):
        listeners = {name: f"{name}://{self.address(name)}" for name in self.ports}
        protocols = {name: SECURE_LISTENERS.get(name, "PLAINTEXT") for name in self.ports}
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.data,
            "listeners": ",".join(listeners.values()),
            "advertised.listeners": ",".join(listeners.values()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": self.address("CONTROLLER"),
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            # Simulated streams carry dates far from today, and some tests send very large events.
            "log.retention.ms": -1,
            "log.message.timestamp.after.max.ms": 2**63 - 1,
            "message.max.bytes": 32 << 20,
        }

    def _security_settings(self):
        keystore = self.folder / "tls" / "keystore.pem"
        keystore.write_text(self.certificates.server_key.read_text() + self.certificates.server.read_text())
        module = "org.apache.kafka.common.security"
        logins = {
            "plain": f'{module}.plain.PlainLoginModule required user_{USERNAME}="{PASSWORD}";',
            "scram-sha-256": f"{module}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{module}.scram.ScramLoginModule required;",
            # Takes unsigned tokens, so no identity server is needed.
            "oauthbearer": f"{module}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";',
        }
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.ca,
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
        } | {f"listener.name.sasl.{name}.sasl.jaas.config": login for name, login in logins.items()}

    def _format(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = ["--standalone", f"--cluster-id={cluster_id}", f"--config={self._properties}"]
        if self.certificates:
            user = f"[name={USERNAME},password={PASSWORD}]"
            options += ["--add-scram", f"SCRAM-SHA-256={user}", "--add-scram", f"SCRAM-SHA-512={user}"]
        command = [*self._java, "kafka.tools.StorageTool", "format", *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(f"Kafka could not format its storage:\n{result.stdout}{result.stderr}")


def main(port=9092):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        sys.exit(f"127.0.0.1:{port} is in use. Is Kafka already running?")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="gapwatch-kafka-") as folder,
        Kafka(folder, port) as broker,
    ):
        print(f"Kafka is ready on {broker.bootstrap_servers}. Its log is {broker.log}.")
        print("Ctrl-C stops it and deletes its data.", flush=True)
        broker.process.wait()
        sys.exit(f"Kafka exited:\n{broker.log.read_text()[-3000:]}")


if __name__ == "__main__":
    main()
