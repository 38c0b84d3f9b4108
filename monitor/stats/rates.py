"""A classifier's seven rates as proportions. With many classes, each is one class against the rest."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, Numbers, ratio
from monitor.config.model import ModelConfig
from monitor.stats.reading import Reading
from monitor.stats.visibility import HEAVIEST, knowable
from monitor.tally.sheet import UNIT

RATES = ("selection", "tpr", "fpr", "ppv", "npv", "accuracy", "prevalence")


class Proportions(NamedTuple):
    """[..., slice, rate]. With weights, these are the unweighted counts that would say as much."""

    hits: Floats
    total: Floats

    @classmethod
    def as_sure_as(cls, share: Floats, variance: Floats, otherwise: Floats | float = 0) -> "Proportions":
        """A share of 0 or 1 shows no variance; its total is then `otherwise`."""
        size = np.where(variance > 0, ratio(share * (1 - share), variance), otherwise)
        return cls(np.nan_to_num(share * size), np.nan_to_num(size))

    def where(self, mask: Numbers) -> "Proportions":
        return Proportions(self.hits * mask, self.total * mask)


def base_of(rate: str) -> str:
    """
    >>> base_of("tpr:cat"), base_of("tpr")
    ('tpr', 'tpr')
    """
    return rate.partition(":")[0]


def by_class(config: ModelConfig, rates: Sequence[str]) -> list[str]:
    """The names that these rates have in this model: a multiclass model has `tpr:cat` and so on."""
    suffixes = [f":{name}" for name in config.classes] or [""]
    return [rate + suffix for rate in rates for suffix in ([""] if rate == "accuracy" else suffixes)]


def proportions(reading: Reading, rates: Sequence[str]) -> Proportions:
    classes = tuple(reading.config.classes)
    hit, counted = selectors(classes, tuple(rates))
    decided = np.array([base_of(rate) == "selection" for rate in rates])
    parts = []
    if decided.any():
        size, counts = reading.config.class_count, reading["decisions"]
        parts.append((counts @ (hit[:size] * decided), counts @ (counted[:size] * decided)))
    if not decided.all():
        wanted = counted * ~decided
        parts.append(_labelled(reading, hit * ~decided, wanted).where(knowable(reading, wanted)))
    return Proportions(*(sum(sides[1:], sides[0]) for sides in zip(*parts, strict=True)))


@cache
def selectors(classes: tuple[str, ...], rates: tuple[str, ...]) -> Floats:
    """[hit | counted, outcome, rate]: which cells of the table of labels by decisions make each rate."""
    label, decision = np.indices((len(classes) or 2,) * 2).reshape(2, -1)
    everything, found = np.ones_like(label, dtype=bool), []
    for rate in rates:
        base, _, name = rate.partition(":")
        true, chosen = (each == (classes.index(name) if name else 1) for each in (label, decision))
        hit, counted = {
            "selection": (chosen, everything),
            "tpr": (chosen, true),
            "fpr": (chosen, ~true),
            "ppv": (true, chosen),
            "npv": (~true, ~chosen),
            "accuracy": (label == decision, everything),
            "prevalence": (true, everything),
        }[base]
        found.append((hit & counted, counted))
    return np.array(found, dtype=float).transpose(1, 2, 0)


def _labelled(reading: Reading, hit: Floats, counted: Floats) -> Proportions:
    if "weights" not in reading.sheets:
        return Proportions(reading["outcomes"] @ hit, reading["outcomes"] @ counted)
    weights, squares = np.split(reading["weights"] / UNIT, 2, axis=-1)
    total = weights @ counted
    share = np.nan_to_num(ratio(weights @ hit, total))
    # A slice that has met no heavy case yet is no surer for it, so each outcome counts one usual case more.
    usual = _usual_weights(reading, weights[..., :1, :], squares[..., :1, :])
    of_hit, of_miss = (
        ratio((squares + usual**2) @ it, (weights + usual) @ it) for it in (hit, counted - hit)
    )
    # Nor is one that has met a few too many, so it is at most as sure as it would be at everyone's share.
    everyone = weights[..., 0, :].reshape(-1, weights.shape[-1]).sum(axis=0)
    cost = np.fmax(
        *(of_hit * (1 - it) + of_miss * it for it in (share, ratio(everyone @ hit, everyone @ counted)))
    )
    size = np.minimum(np.nan_to_num(ratio(total, cost)), reading["outcomes"] @ counted)
    return Proportions(share * size, size)


def _usual_weights(reading: Reading, weights: Floats, squares: Floats) -> Floats:
    """[..., 1, outcome]: by decision. With no label on it yet, the first could stand for all its cases."""
    classes = reading.config.class_count
    weights, squares = (
        each.reshape(*each.shape[:-1], classes, classes).sum(axis=-2) for each in (weights, squares)
    )
    unseen = np.clip(reading["decisions"][..., :1, :], 1, HEAVIEST)
    return np.tile(np.where(weights > 0, ratio(squares, weights), unseen), classes)


def of_baseline(values: Numbers, baselines: Ints) -> Floats:
    """[..., slice, k]: each slice's baseline's values, and NaN where it has none."""
    baselines = baselines[: values.shape[-2]]
    return np.where(baselines[:, None] >= 0, values[..., baselines, :], np.nan)
