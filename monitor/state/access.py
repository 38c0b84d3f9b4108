"""What commands check before they touch a state directory."""

import os
from pathlib import Path

from monitor.errors import UserError
from monitor.state.rocks import RocksStore

# A cluster's worker keeps its stores in STATE_DIR/cluster-NAME/, beside a file of this name.
JOINED = "JOINED"
# The entry of such a store that says how far it has got.
CLUSTER_POSITION = b"cluster/position"


def require_state(path: Path) -> None:
    """Of a cluster's stores, only the merged one can be read alone."""
    exists = (path / "FORMAT").exists()
    is_shard = path.name.startswith("shard-") and path.with_name(JOINED).exists()
    if is_shard or (not exists and (_cluster_in(path) or (path / JOINED).exists())):
        raise UserError(f"{path} belongs to a cluster's worker; give its --config in place of a folder")
    if not exists:
        raise UserError(f"there is no gapwatch state in {path}; `gapwatch run` makes it")


def require_own_state(path: Path) -> None:
    """Files that another user writes there, even root, would be closed to the daemon."""
    require_state(path)
    if (owner := (path / "FORMAT").stat().st_uid) != os.geteuid():
        raise UserError(f"the state in {path} belongs to user {owner}; run this as that user")


def require_whole(store: RocksStore) -> None:
    """A single worker would read the topics again, on top of tallies that hold them already."""
    if store.meta.get(CLUSTER_POSITION):
        raise UserError(
            f"{store.path} holds only a copy of a part of a cluster's state, which is in its Kafka topics. "
            "It cannot serve as a backup or as a single worker's state."
        )


def check_not_left(state_dir: Path) -> None:
    """A single worker would go on from the state that it had before the cluster, or from none."""
    if folder := _cluster_in(state_dir):
        name = folder.name.removeprefix("cluster-")
        raise UserError(
            f"{state_dir} was last used by a worker of the cluster {name}, whose state is in Kafka. Keep "
            f"`cluster: {{name: {name}}}`, for which one worker is enough. To do without that state, "
            f"delete {folder}."
        )


def _cluster_in(state_dir: Path) -> Path | None:
    return next((mark.parent for mark in state_dir.glob(f"cluster-*/{JOINED}")), None)
