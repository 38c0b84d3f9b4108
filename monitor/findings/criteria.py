"""Which rates the configured criteria compare, and how far each may differ from its baseline's."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.config.model import ModelConfig
from monitor.config.policy import AcceptedGap
from monitor.findings.look import SLOW, Look, Spans
from monitor.findings.maturity import final_age, settled
from monitor.stats.rates import Proportions, base_of, by_class, of_baseline, proportions
from monitor.stats.reading import Reading
from monitor.tally.slices import Slice
from monitor.times import HOUR, SECOND
from monitor.words import folded

# Rates that mix the classes of label, and so are biased while one class is later than the other.
MIXED = ("ppv", "accuracy")


class Comparison(NamedTuple):
    spans: Spans
    rates: list[str]
    counts: Proportions


def judged_rates(config: ModelConfig) -> list[str]:
    # Equal opportunity is for those who deserve the favourable decision.
    opportunity = "fpr" if config.favourable == "negative" and config.task == "binary" else "tpr"
    by_criterion = {  # for a classifier, and for a regression
        "equalized_odds": (["tpr", "fpr"], ["mean_error", "mae"]),
        "equal_opportunity": ([opportunity], ["mean_error"]),
        "demographic_parity": (["selection"], ["mean_output"]),
        "predictive_parity": (["ppv"], ["mean_error"]),
        "accuracy_parity": (["accuracy"], ["mae"]),
        "calibration": ([], ["mean_error"]),
    }
    rates = (by_criterion[name][config.task == "regression"] for name in config.fairness.criteria)
    return by_class(config, list(dict.fromkeys(chain(*rates))))


def portion(config: ModelConfig, subjects: Sequence[str]) -> float:
    """These subjects' part of the budget for gaps."""
    return len(subjects) / (len(judged_rates(config)) + ("calibration" in config.fairness.criteria))


def unmixed(look: Look) -> Comparison:
    return _over(look.spans, [rate for rate in judged_rates(look.config) if base_of(rate) not in MIXED])


def mixed(look: Look) -> Comparison | None:
    """None where this look has nothing new to say of them."""
    rates = [rate for rate in judged_rates(look.config) if base_of(rate) in MIXED]
    if not rates or look.config.task != "binary" or final_age(look) <= HOUR:
        return _over(look.spans, rates)
    if not look.first_in(SLOW):
        return None
    spans, usable = settled(look)
    return Comparison(spans, rates, proportions(spans, rates).where(usable)) if len(spans) else None


def _over(spans: Spans, rates: list[str]) -> Comparison:
    return Comparison(
        spans, rates, proportions(spans, rates) if rates else Proportions(np.zeros(0), np.zeros(0))
    )


def needs_labels(rate: str) -> bool:
    return base_of(rate) not in ("selection", "mean_output")


def baseline_counts(reading: Reading, counts: Proportions) -> Proportions:
    return Proportions(*(of_baseline(side, reading.baselines) for side in counts))


def dependence(look: Look, reading: Reading, rates: Sequence[str]) -> Floats:
    factors = [look.dependence(reading, "outcomes" if needs_labels(rate) else "decisions") for rate in rates]
    return np.concatenate([np.atleast_1d(factor) for factor in factors], axis=-1)


def in_force(config: ModelConfig, time: int) -> list[AcceptedGap]:
    today = datetime.fromtimestamp(time // SECOND, UTC).date()
    return [gap for gap in config.fairness.accepted if today < gap.expires]


class Tolerances:
    """How far each slice's rates may fall below, and rise above, its baseline's."""

    def __init__(self, look: Look, slices: Sequence[Slice], rates: Sequence[str]) -> None:
        self._fairness = look.config.fairness
        # The ratio is one of error rates or of favourable decisions: of the rate, or of one minus it.
        favourable = look.config.favourable == "positive" or look.config.task == "multiclass"
        bases = [base_of(rate) for rate in rates]
        self._direct = np.array([rate == "fpr" or (rate == "selection" and favourable) for rate in bases])
        self._has_ratio = np.array([rate in ("tpr", "fpr", "selection") for rate in bases])
        self.accepted = np.full((len(slices), len(rates)), np.nan)
        for gap in in_force(look.config, look.time):
            columns = [gap.rate in (None, rate, base_of(rate)) for rate in rates]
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
