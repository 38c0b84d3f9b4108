"""Which rates the configured criteria compare, and how far each may differ from its baseline's."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from monitor.arrays import Floats
from monitor.config.model import ModelConfig
from monitor.config.policy import AcceptedGap
from monitor.findings.look import Look
from monitor.stats.rates import Proportions, of_baseline
from monitor.stats.reading import Reading
from monitor.tally.slices import Slice
from monitor.times import SECOND
from monitor.words import folded


def judged_rates(config: ModelConfig) -> list[str]:
    # Equal opportunity is for those who deserve the favourable decision.
    opportunity = "tpr" if config.favourable == "positive" else "fpr"
    by_criterion = {
        "equalized_odds": ["tpr", "fpr"],
        "equal_opportunity": [opportunity],
        "demographic_parity": ["selection"],
        "predictive_parity": ["ppv"],
        "accuracy_parity": ["accuracy"],
    }
    return list(
        dict.fromkeys(rate for name in config.fairness.criteria for rate in by_criterion.get(name, ()))
    )


def baseline_counts(reading: Reading, counts: Proportions) -> Proportions:
    return Proportions(*(of_baseline(side, reading.baselines) for side in counts))


def dependence(look: Look, reading: Reading, rates: Sequence[str]) -> Floats:
    factors = [look.dependence(reading, "decisions" if rate == "selection" else "outcomes") for rate in rates]
    return np.concatenate([np.atleast_1d(factor) for factor in factors], axis=-1)


def in_force(config: ModelConfig, time: int) -> list[AcceptedGap]:
    today = datetime.fromtimestamp(time // SECOND, UTC).date()
    return [gap for gap in config.fairness.accepted if today < gap.expires]


class Tolerances:
    """How far each slice's rates may fall below, and rise above, its baseline's."""

    def __init__(self, look: Look, slices: Sequence[Slice], rates: Sequence[str]) -> None:
        self._fairness = look.config.fairness
        # The ratio is one of error rates or of favourable decisions: of the rate, or of one minus it.
        favourable = look.config.favourable == "positive"
        self._direct = np.array([rate == "fpr" or (rate == "selection" and favourable) for rate in rates])
        self._has_ratio = np.array([rate in ("tpr", "fpr", "selection") for rate in rates])
        self.accepted = np.full((len(slices), len(rates)), np.nan)
        for gap in in_force(look.config, look.time):
            columns = [gap.rate in (None, rate) for rate in rates]
            for position, each in enumerate(slices):
                if _covers(gap, each):
                    self.accepted[position, columns] = np.fmax(
                        self.accepted[position, columns], gap.tolerance
                    )

    def __call__(self, baseline: Floats) -> tuple[Floats, Floats]:
        fall = rise = np.full(baseline.shape, self._fairness.tolerance)
        if ratio := self._fairness.ratio:
            base = np.where(self._has_ratio, np.where(self._direct, baseline, 1 - baseline), np.inf)
            less, more = base * (1 - ratio), base * (1 / ratio - 1)
            fall = np.minimum(fall, np.where(self._direct, less, more))
            rise = np.minimum(rise, np.where(self._direct, more, less))
        return np.fmax(fall, self.accepted), np.fmax(rise, self.accepted)


def _covers(gap: AcceptedGap, slice_: Slice) -> bool:
    """An accepted gap shows in the group's intersections too."""
    attributes = gap.attribute.split(",")
    groups = gap.group.split(",") if len(attributes) > 1 else [gap.group]
    ours = dict(zip(slice_.attributes, map(folded, slice_.groups), strict=True))
    return [ours.get(attribute) for attribute in attributes] == [folded(group) for group in groups]
