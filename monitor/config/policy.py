"""What a team expects of a model, and how much deviation it tolerates."""

from datetime import date
from typing import Literal

from pydantic import Field

from monitor.config.base import ConfigPath, Duration, Section, Share, Word, written

Criterion = Literal[
    "equalized_odds",
    "equal_opportunity",
    "demographic_parity",
    "predictive_parity",
    "accuracy_parity",
    "calibration",
]

Distance = Literal["ks", "wasserstein", "hellinger", "total_variation", "chi_square"]

# PromQL can copy only labels that it names, so the alert rules carry these and no others.
RoutingLabel = Literal["team", "owner", "service", "product", "environment", "priority", "channel"]


class ReferenceConfig(Section):
    path: ConfigPath | None = Field(None, description="A file of predictions, with labels if you have them.")
    first: int = Field(
        10_000, ge=1, le=1_000_000, description="Without a file: rows on which bins are fixed."
    )
    span: Duration = Field(written("7d"), description="Without a file: how long the reference keeps filling.")


class DefaultLabel(Section):
    value: Word = Field(description="The label that applies when none has come.")
    after: Duration = Field(description="How long after the prediction it applies.")
    decisions: list[Word] = Field(min_length=1, description="The decisions whose outcome can be seen at all.")


class Labels(Section):
    horizon: Duration = Field(
        written("1100d"), description="How long either side of the join waits for the other."
    )
    expected_delay: Duration = Field(
        written("35d"), description="How long a new model may wait for its first label without a finding."
    )
    default: DefaultLabel | None = Field(None, description="For outcomes of which only one is ever reported.")
    sample: Share = Field(
        1.0, description="The share of ids that is joined. Prediction statistics use every event."
    )


class AcceptedGap(Section):
    attribute: str = Field(description="The attribute, or an intersection such as `sex,race`.")
    group: Word = Field(description="The group whose gap is known.")
    rate: str | None = Field(None, description="The rate concerned. Default: all of them.")
    tolerance: float = Field(gt=0, description="The gap, as a difference, beyond which you are told again.")
    reason: str = Field(min_length=1, description="Why it is accepted; kept in the journal.")
    expires: date = Field(description="The day (UTC) from which the usual tolerance applies again.")


class Fairness(Section):
    criteria: list[Criterion] = Field(["equalized_odds"], description="Which gaps raise findings.")
    tolerance: Share = Field(0.05, description="The largest difference in a rate that is no gap.")
    ratio: float = Field(
        0.8,
        ge=0,
        lt=1,
        description="Error rates and favourable decisions may differ by this factor; 0 is off.",
    )
    amount: float | None = Field(
        None,
        gt=0,
        description="For regression, the tolerance in the output's unit. Default: 0.1 standard deviations.",
    )
    accepted: list[AcceptedGap] = Field([], description="Known gaps.")


class Drift(Section):
    tolerance: float = Field(0.1, gt=0, description="The largest PSI that is no drift.")
    intersections: bool = Field(False, description="Also tally features by intersection.")
    joint: bool = Field(True, description="Watch all the features together, and their correlations.")
    statistics: list[Distance] = Field([], description="Distances to export beside PSI, KL and JS.")
    summaries: bool = Field(
        False, description="Export each column's min, max, mean, deviation, quantiles and distinct count."
    )


class Findings(Section):
    false_per_year: float = Field(1.0, gt=0, description="The model's budget of false findings.")
    performance: Share = Field(
        0.05, description="The largest fall in TPR, or rise in FPR, that is no finding."
    )
    quality: Share = Field(
        0.05, description="The largest rise in the share of missing, unseen or rejected values that is none."
    )
    population: float = Field(1.5, gt=1, description="The factor by which a group's odds may change.")
    coverage: Share = Field(
        0.2, description="The largest part of its usual labels that a model, or a group, may lack."
    )
    proxy: Share = Field(
        0.05, description="The largest rise in the share that a column reveals of a group that is no finding."
    )
    routing: dict[RoutingLabel, Word] = Field(
        {}, description="Labels added to this model's alerts: `{team: risk}`."
    )


class Limits(Section):
    versions: int = Field(4, ge=0, description="Versions with statistics of their own, beside `all`.")
    groups: int = Field(50, ge=2, description="Groups per attribute; the rest go to `(other)`.")
    intersections: int = Field(1000, ge=0, description="Intersections in all; the rest go to `(other)`.")
    depth: int = Field(3, ge=1, description="The most attributes in one intersection.")
    categories: int = Field(100, ge=2, description="Categories per feature; the rest go to `(other)`.")
