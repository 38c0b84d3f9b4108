"""What commands check before they touch a state directory."""

import os
from pathlib import Path

from monitor.errors import UserError


def require_state(path: Path) -> None:
    if not (path / "FORMAT").exists():
        raise UserError(f"there is no gapwatch state in {path}; `gapwatch run` makes it")


def require_own_state(path: Path) -> None:
    """Files that another user writes there, even root, would be closed to the daemon."""
    require_state(path)
    if (owner := (path / "FORMAT").stat().st_uid) != os.geteuid():
        raise UserError(f"the state in {path} belongs to user {owner}; run this as that user")
