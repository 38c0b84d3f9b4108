import time
import uuid
from contextlib import ExitStack, closing

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from monitor.cluster.charter import Charter, CharterLog
from monitor.cluster.topics import Topics
from monitor.config.settings import Settings
from monitor.kafka import (
    AccessDenied,
    Outgoing,
    Partition,
    credentials,
    open_admin,
    open_membership,
    open_writer,
)
from tests.kafka.reading import Recorder
from tests.kafka.test_security import unsigned_token
from tests.services import wait_until
from tests.services.kafka import PASSWORD, USERNAME

# Each on a prefix. Read, Write and Delete imply Describe.
MINIMAL = [
    ("TOPIC", "CREATE"),
    ("TOPIC", "DESCRIBE_CONFIGS"),
    ("TOPIC", "WRITE"),
    ("TOPIC", "READ"),
    ("TOPIC", "DELETE"),
    ("GROUP", "READ"),
    ("TRANSACTIONAL_ID", "WRITE"),
]


def set_password(kafka, user, password):
    with kafka.admin() as admin:
        admin.alter_user_scram_credentials(
            [UserScramCredentialUpsertion(user, ScramMechanism.SCRAM_SHA_256, password)]
        )
    kafka.create_topic()  # a broker that knows this one has applied all earlier changes


@pytest.fixture
def name():
    """Of a user, and the prefix of its topic, group and transactional id."""
    return f"cluster-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def granted(kafka, secure, name):
    """Call it for the config of a user who may do these things and nothing else."""
    allow, deny = ACLPermissionType.ALLOW, ACLPermissionType.DENY

    def grant(rights, start=name):
        def prefix(kind):
            return ResourcePattern(ResourceType[kind], f"{start}.", ACLResourcePatternType.PREFIXED)

        # The test broker leaves a resource open to all until it has an ACL.
        cluster = ResourcePattern(ResourceType.CLUSTER, "kafka-cluster")
        acls = [
            ACL("User:*", "*", ACLOperation.ALL, allow, cluster),
            ACL(f"User:{name}", "*", ACLOperation.ALL, deny, cluster),
            *(ACL("User:other", "*", ACLOperation.ALL, allow, prefix(kind)) for kind in dict(MINIMAL)),
            *(ACL(f"User:{name}", "*", ACLOperation[what], allow, prefix(kind)) for kind, what in rights),
        ]
        with kafka.admin() as admin:
            assert not admin.create_acls(acls)["failed"]
        set_password(kafka, name, PASSWORD)
        return secure("SASL", {"mechanism": "SCRAM-SHA-256", "username": name, "password": PASSWORD})

    return grant


def do_everything(config, name):
    topic = f"{name}.topic"
    with ExitStack() as stack:
        admin = stack.enter_context(closing(open_admin(config)))
        admin.create(topic, 1, None, {"retention.ms": "60000"})
        assert admin.settings(topic)["retention.ms"] == "60000"
        writer = stack.enter_context(closing(open_writer(config, f"{name}.shard")))
        ends = writer.write([Outgoing(Partition(topic, 0), None, b"value")])
        with Recorder(config, [topic]) as reader:
            assert reader.until_caught_up(1).values == [b"value"]
        admin.purge(ends)
        member = stack.enter_context(closing(open_membership(config, f"{name}.group", topic, 6)))
        assert wait_until(member.owned) == {0}


def test_the_minimal_acls_are_enough(granted, name):
    do_everything(granted(MINIMAL), name)


@pytest.mark.parametrize("missing", MINIMAL, ids="-".join)
def test_each_missing_acl_is_named(granted, name, missing):
    kind, operation = (word.replace("_", " ").lower() for word in missing)
    message = rf"to the {kind} {name}\.\w+\. Grant this user .*{operation.title().replace(' ', '')} on it"
    with pytest.raises(AccessDenied, match=message):
        do_everything(granted([right for right in MINIMAL if right != missing]), name)


def test_a_worker_that_may_not_found_its_cluster_names_the_right(granted, name):
    config = granted([right for right in MINIMAL if right != ("TOPIC", "WRITE")], f"gapwatch.{name}")
    models = {"m": {"topics": {"predictions": "any"}, "groups": {"sex": {}}}}
    settings = Settings(kafka=config, cluster={"name": name}, models=models)
    log = CharterLog(settings, Topics(settings.cluster))
    log.prepare()
    with pytest.raises(AccessDenied, match=r"\.charter\. Grant this user Write"):
        log.admit(Charter(shards=6))


def test_a_topic_that_exists_needs_no_create(kafka, granted, name):
    kafka.create_topic(f"{name}.topic", configs={"retention.ms": "60000"})
    do_everything(granted([right for right in MINIMAL if right != ("TOPIC", "CREATE")]), name)


def test_a_topic_that_may_not_be_seen_is_named(kafka, granted, name):
    topic = kafka.create_topic(f"{name}.topic")
    config = granted([right for right in MINIMAL if right[0] != "TOPIC"])
    with (
        closing(open_admin(config)) as admin,
        pytest.raises(AccessDenied, match=f"{topic}.*Describe and Create"),
    ):
        admin.create(topic, 1, None, {})
    with closing(open_writer(config, topic)) as writer, pytest.raises(AccessDenied, match=f"{topic}.*Write"):
        writer.write([Outgoing(Partition(topic, 0), None, b"value")])
    with (
        closing(open_membership(config, topic, topic, 6)) as member,
        pytest.raises(AccessDenied, match=f"{topic}.*Describe on"),
    ):
        wait_until(member.owned)


@pytest.mark.slow
def test_a_token_and_mutual_tls(kafka, secure, name):
    do_everything(secure("SASL", {"mechanism": "OAUTHBEARER", "token": unsigned_token()}), name)
    key = kafka.certificates.encrypted_client_key("sesame")
    do_everything(
        secure("MTLS", cert_file=kafka.certificates.client, key_file=key, key_password="sesame"), f"{name}-2"
    )


@pytest.mark.parametrize(
    "hint", ["refused the login", pytest.param("TLS with Kafka", marks=pytest.mark.slow)]
)
def test_a_refused_login_is_reported_by_each(secure, name, hint):
    wrong = {"mechanism": "PLAIN", "username": USERNAME, "password": "wrong"}
    config = secure("TLS", ca_file=None) if "TLS" in hint else secure("SASL", wrong)
    with pytest.raises(AccessDenied, match=hint):
        open_writer(config, name)
    with closing(open_admin(config)) as admin, pytest.raises(AccessDenied, match=hint):
        admin.settings(name)
    with closing(open_membership(config, name, name, 6)) as member, pytest.raises(AccessDenied, match=hint):
        wait_until(member.owned)


@pytest.mark.slow
def test_an_idle_writer_and_a_member_use_a_new_token(faulty_kafka, secure, name, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "TOKEN_LIFETIME", 5)
    topic = faulty_kafka.create_topic(partitions=2)
    (file := tmp_path / "token").write_text(unsigned_token(lifetime=10))
    config = secure("SASL", {"mechanism": "OAUTHBEARER", "token_file": file})
    with ExitStack() as stack:
        writer = stack.enter_context(closing(open_writer(config, name)))
        member = stack.enter_context(closing(open_membership(config, name, topic, 20)))
        wait_until(member.owned)
        file.write_text(unsigned_token())
        time.sleep(10)
        faulty_kafka.restart()
        assert writer.write([Outgoing(Partition(topic, 0), None, b"value")]) == {Partition(topic, 0): 1}
        other = stack.enter_context(closing(open_membership(config, name, topic, 20)))
        wait_until(lambda: len(member.owned()) == len(other.owned()) == 1)


@pytest.mark.slow
def test_a_member_uses_a_rotated_password(faulty_kafka, secure, name, tmp_path):
    topic = faulty_kafka.create_topic(partitions=2)
    (file := tmp_path / "password").write_text("old")
    set_password(faulty_kafka, name, "old")
    config = secure("SASL", {"mechanism": "SCRAM-SHA-256", "username": name, "password_file": file})
    with closing(open_membership(config, name, topic, 6)) as member:
        wait_until(member.owned)
        set_password(faulty_kafka, name, "new")
        faulty_kafka.restart()
        time.sleep(2)  # in which it is refused
        file.write_text("new")
        with closing(open_membership(config, name, topic, 6)) as other:
            wait_until(lambda: len(member.owned()) == len(other.owned()) == 1)
