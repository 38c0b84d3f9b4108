"""The value types that every config section is built from."""

import re
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, PlainSerializer

from monitor.times import DAY, HOUR, MINUTE, SECOND, WEEK, YEAR, spell
from monitor.words import word

_UNITS = {"ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK, "y": YEAR}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|[smhdwy])\s*"

# The folder of the file being loaded; relative paths start there.
config_folder: ContextVar[Path | None] = ContextVar("config_folder", default=None)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, validate_default=True, allow_inf_nan=False
    )


def parse_duration(text: object) -> int:
    """
    >>> parse_duration("1h30m")
    5400000
    """
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_AMOUNT})+", text.strip()):
        raise ValueError("write a duration with its unit, such as 15s, 10m, 1h, 7d or 2y")
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text)))


def written(default: str) -> Any:
    """A default as it would stand in a file. It is parsed like one, into the field's type."""
    return default


def _scalar_word(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("write one value: text, a number, true or false")
    return word(value)


def _beside_config(path: Path) -> Path:
    return (config_folder.get() or Path()) / path.expanduser()


Duration = Annotated[int, BeforeValidator(parse_duration), Field(gt=0), PlainSerializer(spell)]
Size = Annotated[ByteSize, Field(gt=0)]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Word = Annotated[str, BeforeValidator(_scalar_word)]
Share = Annotated[float, Field(gt=0, le=1)]
