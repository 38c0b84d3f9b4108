"""The kinds of finding. Alert rules and docs are generated from this list."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    meaning: str
    # Its part of the model's budget of false findings. The shares add up to at most 1.
    share: float = 0.0
    # Whether it compares with the reference, and so ends when that is replaced.
    against_reference: bool = False
    notifies: bool = True
    # Trouble with the evidence never shares a notification with trouble in the model.
    about_model: bool = True


# In order of precedence: of findings that open together with the same cause, the first is the notification.
KINDS = {
    "fairness_gap": Kind("A group's rate differs from its baseline's by more than the tolerance.", 0.5),
    "review_gap": Kind("Human review adds a gap between groups that the model's decisions lack.", 0.02),
    "concept_drift": Kind("Labels differ from what the calibrated scores expected of them.", 0.04, True),
    "performance_drop": Kind("The model errs more than in the reference or the version before.", 0.05, True),
    "data_quality": Kind("Values are missing, unseen or out of range, or events are rejected.", 0.03, True),
    "estimated_fairness_gap": Kind(
        "Judged from calibrated scores, without labels, a group's error rate differs from its baseline's.",
        0.08,
        True,
    ),
    "prediction_drift": Kind(
        "Scores or decisions are distributed differently from the reference.", 0.05, True
    ),
    "feature_drift": Kind("An input is distributed differently from the reference.", 0.1, True),
    "multivariate_drift": Kind("Taken together, the inputs differ from the reference.", 0.05, True),
    "population_shift": Kind(
        "A group's share has changed, or its attribute has stopped arriving.", 0.03, True
    ),
    "proxy_growth": Kind("An input or the score reveals more of a group than it used to.", 0.02, True),
    "label_coverage": Kind(
        "Labels have stopped, slowed or stopped matching, or reach one group less.", 0.02, about_model=False
    ),
    "selective_labels": Kind(
        "Outcomes are known for one decision only, so error rates cannot be measured.", about_model=False
    ),
    "insufficient_data": Kind("A group or criterion cannot be judged.", notifies=False, about_model=False),
}
