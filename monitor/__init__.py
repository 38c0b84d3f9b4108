"""gapwatch: a drift and fairness monitor for models in production. Its Python interface is `audit`."""

from typing import TYPE_CHECKING

from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.auditing import Audit, audit

__all__ = ["Audit", "UserError", "audit"]


def __getattr__(name: str) -> object:
    """NumPy and polars load only when they are needed, so that `gapwatch --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from monitor import auditing

    return getattr(auditing, name)
