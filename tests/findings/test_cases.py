"""Inputs on which other monitors raise a false finding, or miss a true one."""

import numpy as np
import polars as pl
import pytest

from benchmarks.findings.engine import Run
from benchmarks.findings.streams import FAIR
from monitor.decode.table import decode_table
from monitor.engine.offline import audit, replay
from monitor.simulate.workload import MONDAY
from monitor.times import DAY
from tests.engine.driving import T0, config, events
from tests.findings.journal import changes, opened


def drift(tmp_path, reference, current, spacing=50, kind="numeric", column="x"):
    def table(values):
        base = {"sex": ["f"] * len(values), "prediction": [0] * len(values), "x": [0] * len(values)}
        return pl.DataFrame(base | {column: values}, strict=False)

    table(reference).write_parquet(tmp_path / "reference.parquet")
    model = config(features={"x": {"type": kind}}, reference={"path": tmp_path / "reference.parquet"})
    rows = table(current).with_columns(
        id=pl.int_range(pl.len()), timestamp=T0 + pl.int_range(pl.len()) * spacing
    )
    return replay("m", model, events(model, "predictions", rows))


def test_one_outlier_does_not_hide_drift(tmp_path):
    reference = np.arange(1000) / 1000
    assert ("feature_drift", "all", "x") in opened(drift(tmp_path, reference, [*(reference[1:] + 0.5), 1e6]))


def test_nulls_are_a_matter_of_quality_and_not_of_drift(tmp_path):
    values = np.random.default_rng(0).normal(size=2000).tolist()
    current = [None if position % 5 < 2 else value for position, value in enumerate(values[:1000])]
    assert opened(drift(tmp_path, values[1000:], current)) == [("data_quality", "all", "x")]


@pytest.mark.parametrize("side", ["reference", "current"])
def test_an_all_null_feature_is_named(tmp_path, side):
    sides = {"reference": [1.0, 2.0] * 100, "current": [1.0, 2.0] * 100} | {side: [None] * 200}
    assert opened(drift(tmp_path, **sides)) == [("data_quality", "all", "x")]


def test_a_constant_drifts_only_to_another(tmp_path):
    assert opened(drift(tmp_path, [5.0] * 200, [5.0] * 200)) == []
    assert ("feature_drift", "all", "x") in opened(drift(tmp_path, [5.0] * 200, [6.0] * 200))


def test_an_unseen_category(tmp_path):
    model = drift(tmp_path, ["a", "b"] * 500, (["a"] * 5 + ["b"] * 4 + ["new"]) * 200, kind="categorical")
    assert ("data_quality", "all", "x") in opened(model)


@pytest.mark.parametrize(("shift", "expected"), [(0.01, []), (0.5, [("feature_drift", "all", "x")])])
def test_with_a_million_rows_a_side_only_a_shift_that_matters_is_found(tmp_path, shift, expected):
    random = np.random.default_rng(0)
    assert opened(drift(tmp_path, random.normal(size=10**6), random.normal(shift, size=10**6), 2)) == expected


@pytest.mark.parametrize("per_day", [8, 30, 100])
def test_few_events_are_no_drift(tmp_path, per_day):
    random = np.random.default_rng(per_day)
    assert (
        opened(drift(tmp_path, random.normal(size=5000), random.normal(size=40 * per_day), DAY // per_day))
        == []
    )


def test_a_rare_decision_that_becomes_several_times_as_common(tmp_path):
    random = np.random.default_rng(0)
    before, after = ((random.random(30_000) < share).astype(int) for share in (0.003, 0.012))
    assert opened(drift(tmp_path, before, after, column="prediction")) == [
        ("prediction_drift", "all", "prediction")
    ]


def test_rejected_events_are_a_finding():
    model = config()
    rows = [
        {"id": n, "timestamp": T0 + n, "sex": "f", "prediction": "maybe" if n % 4 else 1} for n in range(400)
    ]
    [finding] = changes(replay("m", model, events(model, "predictions", rows)))
    assert (finding["kind"], finding["subject"]) == ("data_quality", "predictions")
    assert "75.0% of the predictions (300 of 400" in finding["message"]
    assert "unknown_class" in finding["message"]


def audited(counts, label, **settings):
    """`counts` has each group's (predicted positive, total), all of one true class."""
    rows = [
        {"sex": group, "label": label, "prediction": int(position < hits)}
        for group, (hits, total) in counts.items()
        for position in range(total)
    ]
    model = config(groups={"sex": {"baseline": "a"}}, **settings)
    found = opened(audit(model, decode_table(pl.DataFrame(rows), model, "predictions", need_ids=False)))
    return [finding for finding in found if finding[0] == "fairness_gap"]


def test_the_same_rates_are_a_finding_only_with_enough_cases():
    assert audited({"a": (8, 10), "b": (6, 10)}, 1) == []
    assert audited({"a": (8000, 10_000), "b": (6000, 10_000)}, 1) == [("fairness_gap", "b", "tpr")]


def test_a_certain_gap_within_the_tolerance_is_no_finding():
    assert audited({"a": (30_000, 50_000), "b": (28_500, 50_000)}, 1) == []


def test_a_small_difference_in_a_rare_error_is_a_gap_by_its_ratio():
    counts = {"a": (50, 10_000), "b": (125, 5000)}
    assert audited(counts, 0) == [("fairness_gap", "b", "fpr")]
    assert audited(counts, 0, fairness={"ratio": 0}) == []


@pytest.mark.parametrize("name", [name for name, stream in FAIR.items() if stream.timed_reference])
def test_a_habit_that_the_reference_shares_is_no_finding(name):
    run = Run(FAIR[name], seed=7)
    run.feed(FAIR[name].rows(7, MONDAY, MONDAY + 9 * DAY), MONDAY + 9 * DAY)
    assert run.opened() == []
