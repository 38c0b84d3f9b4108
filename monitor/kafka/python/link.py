"""One connection to one broker."""

import threading
from concurrent.futures import Future
from typing import Any

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.selector import NetworkSelector

from monitor.config.kafka import KafkaConfig, SaslConfig
from monitor.kafka import credentials
from monitor.kafka.client import (
    MAX_MESSAGE_BYTES,
    TIMEOUT,
    AccessDenied,
    Unreachable,
    login_refused,
    tls_refused,
    unreachable,
)

FETCH_TIMEOUT = 30.0  # a large response may take long on a slow network
TLS_REFUSALS = ("CERTIFICATE_VERIFY_FAILED", "ALERT_CERTIFICATE", "ALERT_BAD_CERTIFICATE", "ALERT_UNKNOWN_CA")


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, sasl: SaslConfig) -> None:
        self._sasl = sasl

    def token(self) -> str:
        return credentials.oauth_token(self._sasl)[0]

    def extensions(self) -> dict[str, str]:
        return self._sasl.extensions


def connection_options(config: KafkaConfig) -> dict[str, Any]:
    options: dict[str, Any] = {
        "client_id": "gapwatch",
        "security_protocol": config.security_protocol,
        "ssl_context": credentials.ssl_context(config),
        "api_version": tuple(map(int, config.api_version.split("."))) if config.api_version else None,
    }
    if config.sasl:
        options |= {
            "sasl_mechanism": config.sasl.mechanism,
            "sasl_plain_username": config.sasl.username,
            "sasl_plain_password": credentials.password(config.sasl),
            "sasl_oauth_token_provider": _Tokens(config.sasl),
        }
    return options


class Link:
    """Has its own network thread, so a hung broker or name lookup holds up nothing else.

    A link that has failed is closed and replaced, which also picks up rotated credentials.
    """

    def __init__(self, config: KafkaConfig, address: str) -> None:
        self._address = address
        options = connection_options(config)
        self._loop = NetworkSelector(client_id="gapwatch")
        self._manager = KafkaConnectionManager(
            self._loop,
            bootstrap_servers=address,
            request_timeout_ms=FETCH_TIMEOUT * 1000,
            socket_connection_setup_timeout_ms=TIMEOUT * 1000,
            receive_message_max_bytes=2 * MAX_MESSAGE_BYTES,
            **options,
        )
        self._loop.start()

    def send(self, request: Any) -> Future[Any]:
        """The future response, or Unreachable or AccessDenied. The caller bounds the wait."""
        response: Future[Any] = Future()
        self._manager.call_soon(self._exchange, request, response)
        return response

    async def _exchange(self, request: Any, response: Future[Any]) -> None:
        try:
            node = self._manager.cluster.bootstrap_brokers()[0].node_id
            connection = self._manager.get_connection(node, refresh_metadata_on_err=False)
            await self._logged_in(connection)
            while connection.paused and not connection.closed:  # the broker enforces a quota
                await self._loop.sleep(0.01)
            response.set_result(await connection.send_request(request))
        except Exception as error:
            response.set_exception(self._explain(error))

    async def _logged_in(self, connection: Any) -> None:
        try:
            await connection
        except errors.KafkaConnectionError as error:
            # A broker hangs up right after refusing a login, and kafka-python then drops the refusal
            # unread. Requests beyond the first one, for versions, belong to the login.
            requests = connection.parser._correlation_id if connection.parser else 0
            if connection.sasl_enabled and requests > 1 and "disconnected" in str(error):
                raise login_refused("wrong credentials, or a mechanism that it does not offer") from None
            raise

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, AccessDenied | Unreachable):
            return error
        cause = " ".join(map(str, error.args)) or type(error).__name__
        if isinstance(error, errors.SaslAuthenticationFailedError):
            return login_refused(cause.removeprefix("SaslAuthenticationFailedError: "))
        if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
            return login_refused("this listener does not offer the mechanism")
        if any(sign in cause for sign in TLS_REFUSALS):
            return tls_refused(cause)
        return unreachable(self._address, cause)

    def close(self) -> None:
        threading.Thread(target=self._close, name="kafka-close", daemon=True).start()

    def _close(self) -> None:
        self._loop.stop()  # waits for a name lookup under way
        self._manager.close()
        self._loop.close()
