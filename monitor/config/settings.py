"""The whole config file, and how the environment overrides it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ByteSize,
    Field,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from monitor.config.base import ConfigPath, Duration, Section, Size
from monitor.config.cluster import ClusterConfig
from monitor.config.kafka import KafkaConfig
from monitor.config.model import ModelConfig

ENV_PREFIX = "GAPWATCH_"
ENV_DELIMITER = "__"
SERVED_MIN_COUNT = 5

ModelName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$")]


class HttpTls(Section):
    cert_file: ConfigPath = Field(description="The server's certificate chain, as PEM.")
    key_file: ConfigPath = Field(description="Its private key, as PEM, not encrypted.")


class Http(Section):
    host: str = Field("127.0.0.1", description="The address to listen on; 0.0.0.0 for all.")
    port: int = Field(
        9817, ge=0, le=65535, description="Serves /metrics, /healthz, /readyz and the status page."
    )
    tls: HttpTls | None = Field(None, description="Serve HTTPS instead of HTTP.")
    token: Annotated[SecretStr, Field(min_length=1)] | None = Field(
        None, description="Asked of every request but the two probes: as a bearer token, or as the password."
    )
    token_file: ConfigPath | None = Field(None, description="A file that holds the token.")

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("give `token` or `token_file`, not both")
        return self


class Privacy(Section):
    min_count: int | None = Field(
        None,
        ge=0,
        description="A group's statistics are withheld while it has fewer people; findings never are. "
        f"Default: {SERVED_MIN_COUNT} for `run`, 0 for `replay`.",
    )

    @property
    def served_min_count(self) -> int:
        return SERVED_MIN_COUNT if self.min_count is None else self.min_count


class Log(Section):
    level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least that is logged."
    )
    format: Literal["text", "json"] = Field("text", description="Lines of text, or one JSON object a line.")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        env_prefix=ENV_PREFIX,
        env_nested_delimiter=ENV_DELIMITER,
        env_ignore_empty=True,
    )

    kafka: KafkaConfig = Field(KafkaConfig(), description="The broker, and how to reach it.")
    cluster: ClusterConfig | None = Field(None, description="Makes `run` one of several workers.")
    http: Http = Field(Http(), description="The port that Prometheus scrapes.")
    state_dir: ConfigPath = Field(Path("state"), description="Where `run` keeps its state.")
    max_state_size: Size = Field(
        ByteSize(20 * 10**9), description="Past it, the oldest waiting rows expire early."
    )
    evaluate_every: Duration = Field("15s", description="How often metrics are computed.")  # type: ignore[assignment]
    privacy: Privacy = Field(Privacy(), description="What is withheld.")
    log: Log = Field(Log(), description="The daemon's log, on standard error.")
    models: dict[ModelName, ModelConfig] = Field(min_length=1, description="The monitored models, by name.")

    @property
    def store_dir(self) -> Path:
        """Where the models' tallies and findings are: a cluster's worker has a copy of the merged ones."""
        return self.state_dir / f"cluster-{self.cluster.name}" / "merged" if self.cluster else self.state_dir

    @property
    def topics(self) -> set[str]:
        return {topic for model in self.models.values() if model.topics for topic in model.topics.streams()}

    @field_validator("models")
    @classmethod
    def _no_loop(cls, models: dict[str, ModelConfig], info: ValidationInfo) -> dict[str, ModelConfig]:
        topic = info.data["kafka"].dead_letter_topic if "kafka" in info.data else None
        for name, config in models.items():
            if config.topics and topic in config.topics.streams():
                raise ValueError(f"{name} reads {topic}, which is kafka.dead_letter_topic; choose another")
        return models

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return _Environment(settings_cls, init_settings()), init_settings


class _Environment(EnvSettingsSource):
    """Variables' names have no case, so they take that of the file: MODELS__FRAUD means the model `Fraud`."""

    def __init__(self, settings_cls: type[BaseSettings], file: dict[str, Any]) -> None:
        super().__init__(settings_cls)
        self._file = file

    def __call__(self) -> dict[str, Any]:
        overrides: dict[str, Any] = _spelt_as(self._file, super().__call__())
        return overrides


def _spelt_as(file: Any, overrides: Any) -> Any:
    if not isinstance(file, dict) or not isinstance(overrides, dict):
        return overrides
    spellings = {key.lower(): key for key in file} | {key: key for key in file}
    renamed = {spellings.get(key, key): value for key, value in overrides.items()}
    return {key: _spelt_as(file.get(key), value) for key, value in renamed.items()}
