"""How a model's events are written on the wire."""

from typing import Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from monitor.config.base import ConfigPath, Duration, Section, Word, written
from monitor.config.events import Stream

FormatName = Literal["json", "registry", "kserve", "mlserver"]
_SERVERS = ("kserve", "mlserver")


class Registry(Section):
    url: str = Field(
        pattern=r"^https?://[^@\s]+$",
        description="The Schema Registry, without credentials; commas part several.",
    )
    username: str | None = Field(None, description="For basic authentication; an API key on Confluent Cloud.")
    password: SecretStr | None = Field(None, description="Its password. Better set from the environment.")
    password_file: ConfigPath | None = Field(None, description="A file that holds the password.")
    ca_file: ConfigPath | None = Field(
        None, description="The authority that signed the registry's certificate."
    )
    cert_file: ConfigPath | None = Field(None, description="This client's certificate, for mutual TLS.")
    key_file: ConfigPath | None = Field(None, description="Its private key.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.password) + bool(self.password_file) != bool(self.username):
            raise ValueError("give `username` together with one of `password` and `password_file`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        return self


class Format(Section):
    type: FormatName = Field(
        "json", description="The format of predictions. With a `registry`, that is the default."
    )
    registry: Registry | None = Field(None, description="For Avro, Protobuf and JSON Schema, on any topic.")
    model: Word | None = Field(
        None, description="What events call this model, where a topic holds several. Default: its name here."
    )
    model_field: str | None = Field(None, description="The field that names an event's model.")
    model_header: str | None = Field(None, description="The record header that names an event's model.")
    columns: list[str] = Field([], description="KServe, MLServer: names for a [rows, columns] input.")
    component: str = Field("predictor", description="KServe: the component whose log is read.")
    responses_only: bool = Field(False, description="KServe, MLServer: do not wait for requests.")
    wait: Duration = Field(
        written("10m"), description="KServe, MLServer: how long one half waits for the other."
    )

    def of(self, stream: Stream) -> FormatName:
        """Model servers know no labels, so those are plain events."""
        if stream == "predictions":
            return self.type
        return "registry" if self.registry else "json"

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"type": given}
        return {"type": "registry", **given} if isinstance(given, dict) and given.get("registry") else given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        selects = bool(self.model_field) + bool(self.model_header)
        if self.type == "registry" and not self.registry:
            raise ValueError("say where the schemas are: `format: {registry: {url: ...}}`")
        if selects > 1:
            raise ValueError("give `model_field` or `model_header`, not both")
        if self.type in _SERVERS and self.model is None:
            raise ValueError(
                f"a topic can hold many models; name this one: `format: {{type: {self.type}, model: ...}}`"
            )
        if self.type not in _SERVERS and self.model is not None and not selects:
            raise ValueError("`model` needs `model_field` or `model_header`, to say where events name it")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("name each of `columns` once")
        return self
