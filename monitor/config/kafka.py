"""How to reach Kafka, and how to prove who we are."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from monitor.config.base import ConfigPath, Section


def _check_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("a topic's name has up to 249 letters, digits, dots, hyphens and underscores")
    return name


def _join_servers(servers: object) -> object:
    return ",".join(map(str, servers)) if isinstance(servers, list | tuple) else servers


def _check_servers(servers: str) -> str:
    addresses = []
    for server in servers.replace(",", " ").split() or [""]:
        match = re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", server)
        if not match or not 0 < int(match[2] or 9092) < 65536:
            raise ValueError("write each broker as host:port, with no scheme, and separate them by commas")
        addresses.append(f"{match[1]}:{match[2] or 9092}")
    return ",".join(addresses)


TopicName = Annotated[str, AfterValidator(_check_topic)]


class TlsConfig(Section):
    """TLS towards the brokers. Their certificates and host names are always checked."""

    enabled: bool = Field(True, description="Set to false to use `sasl` over an unencrypted connection.")
    ca_file: ConfigPath | None = Field(
        None, description="PEM file of the authorities to trust. Default: those of the system."
    )
    cert_file: ConfigPath | None = Field(None, description="PEM certificate of this client, for mutual TLS.")
    key_file: ConfigPath | None = Field(None, description="PEM private key that belongs to `cert_file`.")
    key_password: SecretStr | None = Field(
        None, description="Password of an encrypted key. Best given as `GAPWATCH_KAFKA__TLS__KEY_PASSWORD`."
    )
    key_password_file: ConfigPath | None = Field(None, description="File that holds `key_password`.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("mutual TLS needs both cert_file and key_file; they may be the same file")
        if self.key_password and self.key_password_file:
            raise ValueError("give key_password or key_password_file, not both")
        if not self.enabled and (self.ca_file or self.cert_file):
            raise ValueError("certificates are given, but enabled is false")
        return self


class SaslConfig(Section):
    """SASL authentication. It turns TLS on, unless `tls.enabled` is false."""

    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"],
        BeforeValidator(lambda name: str(name).upper().replace("_", "-")),
    ] = Field(description="The mechanism that the brokers expect.")
    username: str | None = Field(None, description="The user; with `token_url`, the OAuth client id.")
    password: SecretStr | None = Field(
        None,
        description="The password; with `token_url`, the OAuth client secret. "
        "Best given as `GAPWATCH_KAFKA__SASL__PASSWORD`.",
    )
    password_file: ConfigPath | None = Field(None, description="File that holds `password`.")
    token: SecretStr | None = Field(
        None, description="OAUTHBEARER: a fixed token. Best given as `GAPWATCH_KAFKA__SASL__TOKEN`."
    )
    token_file: ConfigPath | None = Field(
        None, description="OAUTHBEARER: file that holds the token. It is read again as the token changes."
    )
    token_url: str | None = Field(
        None, description="OAUTHBEARER: HTTPS endpoint that grants tokens for client credentials."
    )
    scope: str | None = Field(None, description="OAUTHBEARER: the scope to ask `token_url` for.")
    extensions: dict[str, str] = Field(
        default_factory=dict, description="OAUTHBEARER: SASL extensions, such as `logicalCluster`."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        token_sources = sum(map(bool, (self.token, self.token_file, self.token_url)))
        if self.mechanism != "OAUTHBEARER":
            if token_sources or self.scope or self.extensions:
                raise ValueError("tokens, scope and extensions belong to the mechanism OAUTHBEARER")
        elif token_sources != 1:
            raise ValueError("OAUTHBEARER needs exactly one of token, token_file and token_url")
        if self.token_url and not re.match(
            r"https://|http://(localhost|127\.0\.0\.1)(:\d+)?/", self.token_url
        ):
            raise ValueError("token_url must start with https://, as the client secret is sent to it")
        needs_password = self.mechanism != "OAUTHBEARER" or self.token_url
        if needs_password and not (self.username and bool(self.password) != bool(self.password_file)):
            raise ValueError(
                "give a username, and exactly one of password_file and password "
                "(which GAPWATCH_KAFKA__SASL__PASSWORD sets)"
            )
        return self


class KafkaConfig(Section):
    """The Kafka cluster that holds the events."""

    bootstrap_servers: Annotated[str, BeforeValidator(_join_servers), AfterValidator(_check_servers)] = Field(
        "localhost:9092",
        description="Brokers to contact first, as host:port: a list, or separated by commas.",
    )
    client: Literal["kafka-python", "librdkafka"] = Field(
        "kafka-python", description="The client library. `librdkafka` needs the extra of that name."
    )
    group_id: Annotated[str, Field(min_length=1)] | None = Field(
        "gapwatch",
        description="Consumer group under which progress is published for lag tools; null publishes none. "
        "Reading resumes from the state, never from this group.",
    )
    api_version: Annotated[str, Field(pattern=r"^\d+(\.\d+){1,2}$", coerce_numbers_to_str=True)] | None = (
        Field(
            None,
            description='Newest Kafka protocol that kafka-python may speak, such as "2.8", for brokers '
            "on which detection fails. Default: ask the broker.",
        )
    )
    tls: TlsConfig | None = Field(None, description="Encrypts the connection; `tls: {}` is enough.")
    sasl: SaslConfig | None = Field(None, description="Authenticates with a password or a token.")
    dead_letter_topic: TopicName | None = Field(
        None,
        description="An existing topic for a copy of each rejected event, with the reason in a header.",
    )

    @property
    def uses_tls(self) -> bool:
        return self.tls.enabled if self.tls else self.sasl is not None

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.uses_tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl else transport
