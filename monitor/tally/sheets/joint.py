"""All the features together: the sums of each row's coordinates in the reference's basis."""

from collections.abc import Iterator

from monitor.config.model import ModelConfig
from monitor.tally.basis import JOINT, Basis
from monitor.tally.sheet import Entries, Fitted, Pace, Sheet


def sheets(config: ModelConfig, fitted: Fitted) -> Iterator[Sheet]:
    if isinstance(basis := fitted.get(JOINT), Basis):
        yield Sheet(
            "joint",
            basis.width,
            lambda rows: Entries(None, basis.amounts(rows)),
            "fresh",
            depth="groups",
            pace=Pace.MINUTES,
            definition=repr((basis.bins, basis.centres)),
            fitted_on=JOINT,
            basis=basis,
            by_version=False,
        )
