"""Several workers that share the work of one."""

from typing import Annotated

from pydantic import AfterValidator, Field

from monitor.config.base import Duration, Section, written


def _check_name(name: str) -> str:
    if not (name.isascii() and name.replace("-", "").isalnum() and len(name) <= 100):
        raise ValueError("a cluster's name has up to 100 letters, digits and hyphens")
    return name


class ClusterConfig(Section):
    name: Annotated[str, AfterValidator(_check_name)] = Field(
        description="Workers with this name share the work. Their topics are named `gapwatch.NAME.*`."
    )
    revision: int = Field(1, ge=1, description="Raise it with every change of `models`.")
    shards: int = Field(
        6, ge=1, le=256, description="The parts of the work, and so the most workers that can be busy. Fixed."
    )
    replication_factor: int | None = Field(
        None, ge=1, description="Of the cluster's own topics. Default: the brokers' default."
    )
    session_timeout: Annotated[Duration, Field(ge=6_000, le=300_000)] = Field(
        written("20s"), description="How long a silent worker keeps its shards: 6s to 5m."
    )
