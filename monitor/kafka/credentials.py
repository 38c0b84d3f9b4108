"""Reads secrets and certificates. Each call reads them anew, so that they can be rotated."""

import base64
import json
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from pydantic import SecretStr

from monitor.config.kafka import KafkaConfig, SaslConfig, TlsConfig
from monitor.kafka.client import TIMEOUT, AccessDenied, Unreachable

TOKEN_LIFETIME = 60.0  # seconds, for a token whose issuer does not say


def check_credentials(config: KafkaConfig) -> None:
    """Raise AccessDenied for a file that cannot be used, before any connection hides the cause."""
    ssl_context(config)
    if config.sasl:
        password(config.sasl)
        _secret(config.sasl.token, config.sasl.token_file)


def password(sasl: SaslConfig) -> str:
    return _secret(sasl.password, sasl.password_file)


def key_password(tls: TlsConfig) -> str:
    return _secret(tls.key_password, tls.key_password_file)


def ssl_context(config: KafkaConfig) -> ssl.SSLContext | None:
    if not config.uses_tls:
        return None
    tls = config.tls or TlsConfig()
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise AccessDenied(f"kafka.tls.ca_file: {tls.ca_file} is not a readable PEM file ({error})") from None
    if tls.cert_file:
        try:
            # Through a function, or OpenSSL would prompt for a missing password.
            context.load_cert_chain(tls.cert_file, tls.key_file, lambda: key_password(tls))
        except OSError as error:
            raise AccessDenied(
                f"kafka.tls: cannot use {tls.cert_file} with {tls.key_file} ({error}). Both must be "
                "readable PEM files that belong together, and an encrypted key needs its key_password."
            ) from None
    return context


def oauth_token(sasl: SaslConfig) -> tuple[str, float]:
    """A bearer token, and the epoch second by which to get another."""
    if not sasl.token_url:
        return _secret(sasl.token, sasl.token_file), time.time() + TOKEN_LIFETIME
    form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
    request = urllib.request.Request(sasl.token_url, urllib.parse.urlencode(form).encode())
    login = ":".join(urllib.parse.quote_plus(part) for part in (sasl.username or "", password(sasl)))
    request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
            grant = json.loads(reply.read(1 << 20))
        return str(grant["access_token"]), time.time() + float(grant.get("expires_in", TOKEN_LIFETIME))
    except (OSError, ValueError, KeyError, TypeError) as error:
        refused = isinstance(error, urllib.error.HTTPError) and error.code in (400, 401, 403, 404)
        raise (AccessDenied if refused else Unreachable)(
            f"kafka.sasl.token_url gave no token ({error})"
        ) from None


def _secret(value: SecretStr | None, file: Path | None) -> str:
    if file is None:
        return value.get_secret_value() if value else ""
    try:
        secret = file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise AccessDenied(f"Cannot read the Kafka secret in {file}: {error.strerror}") from None
    except UnicodeError:
        raise AccessDenied(f"The Kafka secret in {file} is not UTF-8 text") from None
    if not secret:
        raise AccessDenied(f"The Kafka secret in {file} is empty")
    return secret
