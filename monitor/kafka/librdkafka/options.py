"""What librdkafka's consumer, admin client and producer share."""

import logging
from typing import Any

from monitor.config.kafka import KafkaConfig
from monitor.kafka import credentials

# It logs every failed attempt to connect, and a fenced writer as critical. We report failures.
_QUIET = logging.getLogger("librdkafka")
_QUIET.setLevel(logging.CRITICAL + 1)


def connection_options(config: KafkaConfig) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap.servers": config.bootstrap_servers,
        "client.id": "gapwatch",
        "security.protocol": config.security_protocol,
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 1000,
        "enable.metrics.push": False,
        "logger": _QUIET,
        "log_level": 2,
    }
    if config.uses_tls:
        options["ssl.ca.location"] = str((config.tls and config.tls.ca_file) or "probe")
    if config.tls and config.tls.cert_file:
        options["ssl.certificate.location"] = str(config.tls.cert_file)
        options["ssl.key.location"] = str(config.tls.key_file)
        options["ssl.key.password"] = credentials.key_password(config.tls)
    if sasl := config.sasl:
        options["sasl.mechanism"] = sasl.mechanism
        if sasl.mechanism == "OAUTHBEARER":
            options["oauth_cb"] = lambda _: (*credentials.oauth_token(sasl), "gapwatch", sasl.extensions)
        else:
            options["sasl.username"] = sasl.username
            options["sasl.password"] = credentials.password(sasl)
    return options
