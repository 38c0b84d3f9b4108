import pytest
from pydantic import ValidationError

from monitor.config.kafka import KafkaConfig

LOGIN = {"mechanism": "plain", "username": "me", "password": "hunter2"}


@pytest.mark.parametrize(
    ("options", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"tls": {}}, "SSL"),
        ({"sasl": LOGIN}, "SASL_SSL"),
        ({"sasl": LOGIN, "tls": {"enabled": False}}, "SASL_PLAINTEXT"),
    ],
)
def test_a_password_travels_encrypted_unless_told_otherwise(options, protocol):
    assert KafkaConfig(**options).security_protocol == protocol


@pytest.mark.parametrize("servers", ["a:1, b,[::1]:3", ["a:1", "b", "[::1]:3"]])
def test_spellings_of_servers(servers):
    assert KafkaConfig(bootstrap_servers=servers).bootstrap_servers == "a:1,b:9092,[::1]:3"


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"bootstrap_servers": "kafka://a:9092"}, "host:port"),
        ({"bootstrap_servers": ""}, "host:port"),
        ({"dead_letter_topic": "dead letters"}, "topic's name"),
        ({"tls": {"cert_file": "client.pem"}}, "both cert_file and key_file"),
        ({"sasl": LOGIN | {"password_file": "secret"}}, "exactly one of password_file"),
        ({"sasl": {"mechanism": "OAUTHBEARER"}}, "exactly one of token"),
        ({"sasl": LOGIN | {"mechanism": "OAUTHBEARER", "token_url": "http://example.org/t"}}, "https://"),
    ],
)
def test_mistakes_are_explained_without_the_secret(options, hint):
    with pytest.raises(ValidationError, match=hint) as error:
        KafkaConfig(**options)
    assert "hunter2" not in str(error.value)
