"""Scores by group and label: all that advice needs, from a table or from a model's tallies."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitor.arrays import Floats, Ints, Mask
from monitor.config.model import ModelConfig
from monitor.decode.events import FEATURE, Events
from monitor.engine.model import Model
from monitor.engine.reference import table_rows
from monitor.errors import UserError
from monitor.ledger.codebook import Codebook, CodebookState
from monitor.tally.bins import NumericBins
from monitor.tally.levels import width_for
from monitor.tally.sheet import UNIT
from monitor.tally.slices import Slice
from monitor.tally.tallies import ALL_VERSIONS

MOST_BINS = 2000
# A row's weight is read as a feature of this name, because a label's weight may not be zero.
WEIGHT = "weight"


@dataclass(frozen=True)
class Histograms:
    """Bins run from the most positive score to the least."""

    attribute: str
    groups: list[str]
    counts: Floats  # [group, bin, label]
    thresholds: Floats  # for each bin, the threshold that makes it and those before it positive
    high_is_positive: bool = True
    # [group, label]: how many got the positive decision, where that is known.
    selected: Floats | None = None
    # [group]: how many people there really are, where a weight stands for people who were never seen.
    seen: Ints | None = None

    @property
    def totals(self) -> Floats:
        """[group, label]"""
        return np.asarray(self.counts.sum(axis=1))

    def of(self, kept: Mask) -> Self:
        groups = [group for group, keep in zip(self.groups, kept, strict=True) if keep]
        selected = None if self.selected is None else self.selected[kept]
        seen = None if self.seen is None else self.seen[kept]
        return replace(self, groups=groups, counts=self.counts[kept], selected=selected, seen=seen)


class People(NamedTuple):
    """A table's labelled rows."""

    attribute: str
    groups: list[str]
    row: Ints  # its place in the table
    group: Ints
    label: Ints
    score: Floats
    decision: Floats
    weight: Floats


def people_of(events: Events, config: ModelConfig) -> People:
    """Several attributes make one group of each combination."""
    places = np.setdiff1d(np.arange(events.read), [row for row, _ in events.rejections])
    frame = events.frame.with_columns(pl.Series(FEATURE + "row", places[: events.frame.height]))
    codebook = Codebook(CodebookState(), config)
    rows, _ = table_rows(Events("predictions", frame), config, codebook, versions=False)
    rows = rows.where(rows.labelled)
    if not (rows.label == 1).any() or not (rows.label == 0).any():
        raise UserError(
            f"`{config.fields.label}` must hold both classes; name the positive one with --positive"
        )
    weight = np.ones(len(rows))
    if feature := config.features.get(WEIGHT):
        if FEATURE + WEIGHT not in rows.features.columns:
            raise UserError(f"there is no column `{feature.field}`")
        weight = rows.features[FEATURE + WEIGHT].to_numpy()
        if unusable := int((~(weight >= 0)).sum()):
            raise UserError(
                f"`{feature.field}` must be a number, zero or more; in {unusable:,} rows it is not"
            )
    cells, cell = np.unique(rows.groups, axis=0, return_inverse=True)
    attributes = codebook.attributes
    names = [
        Slice(groups=tuple(it.groups[code] for it, code in zip(attributes, codes, strict=True))).group
        for codes in cells
    ]
    groups, place = np.unique(names, return_inverse=True)
    row, label = rows.features[FEATURE + "row"].to_numpy(), rows.label.astype(np.int64)
    # Decisions alone are a score with two values, which a policy can only overrule at random.
    score = rows.score if "score" in frame.columns else rows.decision.astype(float)
    attribute = ",".join(config.groups)
    return People(attribute, groups.tolist(), row, place[cell], label, score, rows.decision, weight)


def from_people(people: People, *, high_is_positive: bool, decided: bool) -> Histograms:
    """Each distinct score has a bin; past MOST_BINS, quantiles do. Rows without a score are left out."""
    scored, sign = ~np.isnan(people.score), 1 if high_is_positive else -1
    if not scored.any():
        raise UserError("no row has both a score and a label")
    group, label, weight = people.group[scored], people.label[scored], people.weight[scored]
    ranks = -sign * people.score[scored]
    ends = np.unique(ranks)
    if len(ends) > MOST_BINS:
        # By label, so that a rare class has fine bins too.
        levels = np.linspace(0, 1, MOST_BINS // 2)
        parts = [np.quantile(ranks[label == it], levels, method="higher") for it in np.unique(label)]
        ends = np.unique(np.concatenate(parts))
    counts, selected = np.zeros((len(people.groups), len(ends), 2)), np.zeros((len(people.groups), 2))
    np.add.at(counts, (group, np.searchsorted(ends, ranks), label), weight)
    np.add.at(selected, (group, label), weight * people.decision[scored])
    return Histograms(
        people.attribute, people.groups, counts, -sign * ends, high_is_positive, selected if decided else None
    )


def from_model(model: Model, attributes: list[str], window: int) -> Histograms:
    """The predictions whose labels became known in the last `window`, of all versions."""
    config, tallies = model.config, model.tallies
    if config.task != "binary":
        raise UserError(f"advice is for binary models, and the task of {model.name} is {config.task}")
    if unknown := set(attributes) - config.groups.keys():
        raise UserError(f"--group {min(unknown)}: choose from {', '.join(config.groups)}")
    sheet = tallies.sheets.get("scored_outcomes")
    if sheet is None or not isinstance(sheet.bins, NumericBins):
        raise UserError(f"{model.name} has no scores in its reference yet; see `gapwatch reference`")
    attribute = ",".join(name for name in config.groups if name in attributes)
    slices = tallies.slices(sheet.name)
    members = slices.partitions.get(attribute, np.zeros(0, int))
    runs = tallies.levels.cover(model.now - window, model.now + 1, width_for(window))
    scale = UNIT if config.fields.weight else 1
    summed = tallies.total(sheet.name, ALL_VERSIONS, runs)[members] / scale
    # The last bin is for missing scores.
    counts = summed.reshape(len(members), 2, sheet.bins.width).transpose(0, 2, 1)[:, :-1]
    edges = np.array(sheet.bins.edges)
    if config.high_score == "positive":
        counts, thresholds = counts[:, ::-1], np.append(edges[::-1], -np.inf)
    else:
        thresholds = np.append(np.nextafter(edges, -np.inf), np.inf)
    outcomes = tallies.total("weights" if config.fields.weight else "outcomes", ALL_VERSIONS, runs)[members]
    # Decisions can stand beside the advice only if they are the same people's.
    same = not summed[:, sheet.bins.width - 1 :: sheet.bins.width].any()
    groups = [slices.slices[position].group for position in members]
    selected = outcomes[:, [1, 3]] / scale if same else None
    seen = tallies.total("outcomes", ALL_VERSIONS, runs)[members].sum(axis=1)
    return Histograms(attribute, groups, counts, thresholds, config.high_score == "positive", selected, seen)
