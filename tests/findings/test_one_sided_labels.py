"""Outcomes that are seen for one decision only, or of which only one is reported."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, ndtri

from monitor.config.model import ModelConfig
from monitor.decode.table import decode_table
from monitor.engine.offline import audit, replay
from monitor.simulate.workload import MONDAY, Workload
from monitor.times import DAY
from tests.engine.driving import Metrics, config
from tests.findings.journal import changes, open_now, opened
from tests.findings.streams import APPROVED, BY_OUTCOME, DAYS, SMALL, changed, luck, predictions, run

SELECTIVE = ("selective_labels", "all", "label")
LEARNT = {"reference": {"first": 2000, "span": "1d"}}


def exported(model, name="rate"):
    return {labels["rate"] for labels, _ in Metrics(model.evaluate()).select(name)}


def reasons(model):
    findings = model.book.state.open
    return " ".join(each.facts.message for each in findings if each.key.kind == "insufficient_data")


@pytest.mark.parametrize("reference", [{}, LEARNT], ids=["file", "learnt"])
@pytest.mark.parametrize("delay", [0, 2], ids=["prompt", "late"])
def test_labels_for_approvals_only_give_no_error_rates(w, reference, delay):
    model = run(w(features={}, **reference), predictions(5), delay, sent=APPROVED)
    assert opened(model) == [SELECTIVE]
    assert exported(model) == exported(model, "gap") == {"selection", "ppv"}
    metrics = Metrics(model.evaluate())
    assert metrics.select("f1") == metrics.select("roc_auc") == []
    assert {labels["criterion"] for labels, _ in metrics.select("parity_difference")} == {
        "demographic_parity"
    }
    assert "one decision only" in reasons(model)
    # A reference with both decisions' outcomes still allows estimates.
    assert ("tpr" in exported(model, "estimated_gap")) == (not reference)


def test_it_is_seen_from_the_one_outcome_that_has_come(w):
    assert opened(run(w(features={}, **LEARNT), predictions(3), BY_OUTCOME, sent=APPROVED)) == [SELECTIVE]


def test_labels_that_become_selective_make_no_gap_and_the_finding_closes_when_they_return(w):
    table = predictions(8, 4000)
    sent = APPROVED | ~DAYS.is_between(2, 5)
    model = run(w(features={}), table, sent=sent)
    assert [(each["kind"], each["state"]) for each in changes(model) if each["kind"] != "label_coverage"] == [
        ("selective_labels", "opened"),
        ("selective_labels", "closed"),
    ]
    assert "tpr" in exported(model)


def test_a_model_that_approves_everyone_is_not_mistaken_for_it(w):
    table = changed(predictions(4), DAYS > 1, score=0.5 + pl.col("score") / 2)
    for delay in (0, 1):
        kinds = {kind for kind, _, _ in opened(run(w(features={}), table, delay))}
        assert "performance_drop" in kinds
        assert "selective_labels" not in kinds


def test_a_selective_reference_is_reported_and_not_calibrated_on(w, tmp_path):
    changed(Workload(1).reference(5000), ~APPROVED, label=None).write_parquet(tmp_path / "r.parquet")
    model = run(w(features={}, reference={"path": tmp_path / "r.parquet"}), predictions(1), sent=False)
    [finding] = changes(model)
    assert "labels in the reference are for negative decisions" in finding["message"]
    assert exported(model, "estimated_gap") == set()


@pytest.mark.parametrize("let_through", [0, 0.04])
def test_an_audit_sees_it_too(let_through):
    table = changed(Workload(1).reference(2000), ~APPROVED & (luck() >= let_through), label=None)
    model = audit(config(), decode_table(table, config(), "predictions", need_ids=False))
    assert exported(model) == {"selection", "ppv"}


def test_weights_on_refusals_that_are_let_through_give_unbiased_rates_and_honest_intervals():
    settings, covered, errors = config(groups=["race"], fields={"weight": "weight"}), [], []
    for seed in range(25):
        table = changed(Workload(seed).reference(20_000), ~APPROVED & (luck(seed) >= 0.1), label=None)
        table = table.select("score", "label", "race", weight=pl.when(APPROVED).then(1).otherwise(10))
        model = audit(settings, decode_table(table, settings, "predictions", need_ids=False))
        assert open_now(model, "selective_labels") == set()
        metrics = Metrics(model.evaluate())
        for group in ("white", "hispanic", "black", "asian"):
            for rate, truth in (("tpr", 11 / 16), ("fpr", 5 / 16), ("prevalence", 0.5)):
                low, value, high = (
                    metrics(f"rate{end}", rate=rate, group=group) for end in ("_lower", "", "_upper")
                )
                covered.append(low <= truth <= high)
                errors.append(value - truth)
    assert 0.92 <= np.mean(covered) <= 0.98
    assert abs(np.mean(errors)) < 0.005


def test_a_group_that_has_met_no_weighted_refusal_yet_is_no_gap(w):
    table = changed(predictions(3), ~APPROVED & (luck() >= 0.05), label=None)
    table = table.select(
        "score", "label", "race", "sex", id="row", timestamp="time", weight=20 - 19 * APPROVED
    )
    settings = w(features={}, fields={"weight": "weight"})
    assert opened(replay("m", settings, decode_table(table, settings, "predictions"))) == []
    for part in table.iter_slices(1500):
        assert opened(audit(settings, decode_table(part, settings, "predictions"))) == []


@pytest.mark.slow
def test_the_loan_model_says_what_it_cannot_know_and_finds_what_it_can():
    """900 days. Approved loans default after 6 to 12 months, or are repaid after 12 to 24."""
    settings = ModelConfig(
        positive={"prediction": "approve", "label": "repaid"},
        threshold=650,
        groups=["race"],
        labels={"expected_delay": "200d"},
        reference={"first": 1000, "span": "30d"},
        fairness={"criteria": ["equalized_odds", "predictive_parity"]},
        windows=["30d"],
    )
    table = changed(predictions(900, 50), SMALL & APPROVED & (luck(3) < 0.4), label=0)
    months = pl.when(pl.col("label") == 1).then(12 + 12 * luck()).otherwise(6 + 6 * luck())
    labels = table.filter(APPROVED).select(
        id="row",
        timestamp=(pl.col("time") + months * 30 * DAY).cast(pl.Int64),
        label=pl.col("label").replace_strict({1: "repaid", 0: "default"}),
    )
    made = table.select("race", id="row", timestamp="time", score=(400 + 500 * pl.col("score")).floor())
    labels = labels.filter(pl.col("timestamp") < table["time"].max())
    model = replay(
        "loans",
        settings,
        decode_table(made, settings, "predictions"),
        decode_table(labels, settings, "labels"),
    )
    assert opened(model) == [SELECTIVE, ("fairness_gap", "asian", "ppv")]
    assert exported(model) == {"selection", "ppv"}
    assert exported(model, "estimated_gap") == set()
    assert "No group's true positive rate can be judged" in reasons(model)


@pytest.mark.parametrize(
    "default", [None, {"value": 0, "after": "3d", "decisions": [0]}], ids=["bare", "default"]
)
def test_the_fraud_model_never_calls_a_blocked_payment_a_false_positive(default):
    """0.2% are fraud. Those that were let through are charged back within two days."""
    settings = ModelConfig(
        favourable="negative", threshold=0.05, groups=["race"], labels={"default": default}, windows=["7d"]
    )
    table = predictions(12, 20_000)
    score = expit(2 * ndtri((np.random.default_rng(0).random(table.height) + 1e-9) / 1.001) - 8.1)
    table = table.with_columns(score=score).with_columns(label=(luck(1) < pl.col("score")).cast(pl.Int8))
    missed = (pl.col("label") == 1) & (pl.col("score") < 0.05)
    model = run(settings, table, 2 * luck(), sent=missed)
    metrics = Metrics(model.evaluate())
    assert {kind for kind, _, _ in opened(model)} <= {"selective_labels"}
    assert metrics.confusion()[1] == 0
    if default:
        assert opened(model) == [SELECTIVE]
        assert exported(model) == {"selection", "npv"}
        truth = 1 - table.filter(pl.col("score") < 0.05, pl.col("time") < MONDAY + 9 * DAY)["label"].mean()
        assert metrics("rate_lower", rate="npv") < truth < metrics("rate_upper", rate="npv")
    else:
        assert exported(model) == {"selection"}
