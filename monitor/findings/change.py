"""What the detectors that compare a proportion with its past have in common."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.findings.evidence import Evidence, compare_proportions, discounted
from monitor.findings.finding import Facts
from monitor.findings.look import Look, Spans
from monitor.findings.scan import Spot
from monitor.findings.wording import Contrast
from monitor.stats.rates import Proportions


class Change:
    """The population's and each group's proportions, now and before. `sheet` is what their rows count."""

    def __init__(self, look: Look, spans: Spans, sheet: str, ours: Proportions, theirs: Proportions) -> None:
        groups = int((spans.slices.depth < 2).sum())
        self._look = look
        self.ours, self.theirs = (
            Proportions(*(side[..., :groups, :] for side in each)) for each in (ours, theirs)
        )
        self._factors = look.dependence(spans, sheet), look.dependence(look.before, sheet)

    def habit(self, usual: Floats) -> Floats:
        """Where the reference cannot show a daily cycle, the others can: it would move them as well."""
        if self._look.knows_habits:
            return usual
        rests = [
            Proportions(*(side[..., :1, :] - side for side in each)) for each in (self.ours, self.theirs)
        ]
        now, then = (2 * np.arcsin(np.sqrt(np.clip(ratio(*rest), 0, 1))) for rest in rests)
        return np.asarray(np.fmin(usual, np.abs(now - then) + np.sqrt(ratio(1, rests[0].total))))

    def evidence(
        self,
        limits: Callable[[Floats], tuple[Floats, Floats]],
        habit: Callable[[], Floats],
        *,
        rises_only: bool = False,
    ) -> Evidence:
        ours, theirs = discounted(self.ours, self._factors[0]), discounted(self.theirs, self._factors[1])
        return compare_proportions(ours, theirs, limits, habit, rises_only=rises_only)

    def facts(
        self, spot: Spot, what: str, *, page: bool, complement: bool = False, remark: str = ""
    ) -> Facts:
        sides = [
            Proportions(np.abs(complement * total - hits), total) for hits, total in (self.ours, self.theirs)
        ]
        contrast = Contrast(spot, sides[0], sides[1], *self._factors)
        message = (
            f"{what} is {contrast.ours}{spot.since}, against {contrast.theirs} in {self._look.before_name}, "
            f"a change of {contrast.difference}{remark}."
        )
        return spot.facts(message, page=page, **contrast.evidence)
