"""Where a worker's loop spends its time, which tells what a larger cluster needs more of."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from monitor.catalogue import Samples, declare, each

Step = Literal["decode", "route", "join", "store", "judge"]

SPENT = declare(
    "cluster_work_seconds_total",
    "Time that this worker has spent on each step. All but `judge` can be spread over more workers.",
    "step",
    type="counter",
)


class Effort:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = dict.fromkeys(get_args(Step), 0)

    @contextmanager
    def on(self, step: Step) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._seconds[step] += time.monotonic() - began

    def samples(self) -> Samples:
        return Samples(SPENT, list(self._seconds.values()), rows=each("step", list(self._seconds)))
