"""What `validate` remarks on in a config that is valid."""

from contextlib import closing

import numpy as np
import polars as pl
import pytest
import yaml

from monitor.cli import main
from monitor.onboarding.reach import Point, can_match
from monitor.state.rocks import RocksStore
from monitor.times import DAY
from tests import compas
from tests.engine.driving import T0, Driver, config


@pytest.fixture
def validate(tmp_path, capsys):
    def run(status=0, **model):
        (tmp_path / "c.yaml").write_text(yaml.safe_dump({"models": {"m": {"groups": ["sex"]} | model}}))
        assert main(["validate", "--config", str(tmp_path / "c.yaml")]) == status
        return "".join(capsys.readouterr())

    return run


def people(women, men, rows=20_000):
    """With these base rates, a TPR of 80% and an FPR of 20%."""
    luck = np.random.default_rng(0)
    female = luck.random(rows) < 0.4
    label = luck.random(rows) < np.where(female, women, men)
    decision = label ^ (luck.random(rows) < 0.2)
    return pl.DataFrame({"sex": np.where(female, "f", "m"), "label": label, "prediction": decision})


def test_a_protected_attribute_among_the_inputs(validate):
    assert "model input" not in validate(features={"income": {"type": "numeric"}})
    assert "`sex` is also a model input" in validate(features={"sex": {"type": "categorical"}})
    groups, features = (
        {"age": {"field": "a.years", "edges": [25]}},
        {"x": {"type": "numeric", "field": "a.years"}},
    )
    assert "`age` is also a model input" in validate(groups=groups, features=features)


@pytest.mark.parametrize(
    ("criteria", "women", "expected"),
    [
        (["equalized_odds", "predictive_parity"], 0.2, "expect a finding"),
        (["equalized_odds", "demographic_parity"], 0.2, "expect a finding"),
        (["equalized_odds", "demographic_parity"], 0.44, "leaves room"),
        (["demographic_parity", "predictive_parity"], 0.2, "expect a finding"),
        (["equalized_odds", "calibration"], 0.2, "Calibrated scores"),
        (["equalized_odds", "predictive_parity"], 0.5, None),
        (["equalized_odds", "equal_opportunity"], 0.2, None),
        (["equal_opportunity", "predictive_parity"], 0.2, None),
        (["equalized_odds"], 0.2, None),
    ],
)
def test_criteria_that_cannot_hold_together(validate, tmp_path, criteria, women, expected):
    people(women, 0.5).write_csv(tmp_path / "r.csv")
    said = validate(reference={"path": "r.csv"}, fairness={"criteria": criteria})
    assert expected in said if expected else "base rate" not in said


def test_compas_has_the_famous_conflict(validate, data_dir):
    criteria = {"criteria": ["equalized_odds", "predictive_parity"]}
    model = compas.MODEL | {"reference": {"path": str(data_dir / "compas.csv")}, "fairness": criteria}
    assert "51.4% for race=African-American and 39.4% for Caucasian" in validate(**model)


def test_base_rates_come_from_a_learnt_reference_and_not_from_one_sided_labels(validate, tmp_path):
    fairness, table = {"criteria": ["equalized_odds", "predictive_parity"]}, people(0.2, 0.5)
    assert "does not give base rates" in validate(fairness=fairness)
    table.with_columns(label=pl.when("prediction").then("label")).write_csv(tmp_path / "r.csv")
    assert "does not give base rates" in validate(fairness=fairness, reference={"path": "r.csv"})
    with closing(RocksStore(tmp_path / "state")) as store:
        rows = table.with_row_index("id").with_columns(timestamp=T0 + pl.col("id").cast(pl.Int64))
        Driver(config(), store).feed(rows, until=T0 + DAY).engine.commit(None)
    assert "expect a finding" in validate(fairness=fairness)


def test_an_unusable_reference_is_found_before_run_does(validate, tmp_path):
    people(0.5, 0.5).drop("sex").write_csv(tmp_path / "r.csv")
    assert "no column `sex`" in validate(status=2, reference={"path": "r.csv"})


def test_what_can_match_agrees_with_a_search():
    luck, (tpr, fpr) = np.random.default_rng(0), np.meshgrid(*[np.linspace(0.001, 1, 300)] * 2)

    def rates(base, tpr, fpr):
        selection = base * tpr + (1 - base) * fpr
        accuracy = base * tpr + (1 - base) * (1 - fpr)
        return {
            "tpr": tpr,
            "fpr": fpr,
            "selection": selection,
            "ppv": base * tpr / selection,
            "accuracy": accuracy,
        }

    for _ in range(40):
        *baseline, base = luck.uniform(0.1, 0.9, 4)
        wanted, reached = rates(*baseline), rates(base, tpr, fpr)
        names = luck.choice(list(wanted), 3, replace=False).tolist()
        nearest = np.max([abs(reached[name] - wanted[name]) for name in names], axis=0).min()
        assert can_match(Point(*baseline), base, names, nearest + 1e-6)
        assert nearest < 0.02 or not can_match(Point(*baseline), base, names, nearest - 0.02)
