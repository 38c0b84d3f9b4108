"""`gapwatch init` on files."""

import json
import shlex

import numpy as np
import polars as pl
import pytest

from monitor.cli import main
from monitor.config.load import load_settings
from tests.daemon.process import Metrics

ROWS = 1200


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gapwatch(line):
    return main(shlex.split(line))


def sample(rows=ROWS, **columns):
    """Writes s.csv. A column given as None is left out."""
    luck = np.random.default_rng(0)
    usual = {"id": [f"a{n}" for n in range(rows)], "score": luck.random(rows).round(4)}
    usual |= {"sex": luck.choice(["f", "m"], rows), "label": luck.integers(0, 2, rows)}
    table = pl.DataFrame({name: values for name, values in (usual | columns).items() if values is not None})
    table.write_csv("s.csv")
    return table


def drafted(options="--group sex", file="s.csv"):
    assert gapwatch(f"init {file} {options} -o c.yaml --force") == 0
    return load_settings("c.yaml").models["model"]


def test_the_census_goes_from_init_to_a_report(data_dir, tmp_path):
    acs = data_dir / "acs_ma"
    model = drafted("--group SEX RAC1P --label employed", acs / "reference.csv.gz")
    assert model.fields.score == "predicted_probability"
    assert model.reference.path == (acs / "reference.csv.gz").resolve()
    assert [name for name, it in model.features.items() if it.type == "numeric"] == ["AGEP"]
    assert len(model.features) == 14
    assert not {"id", "year", "employed"} & model.features.keys()

    files = f"--predictions {acs}/analysis.csv.gz --labels {acs}/analysis_targets.csv.gz"
    assert (
        gapwatch(f"replay --config c.yaml {files} --metrics m.prom --findings f.jsonl --report r.html") == 0
    )
    assert sum(Metrics((tmp_path / "m.prom").read_text()).confusion("7d")) == 208_892
    findings = [json.loads(line) for line in (tmp_path / "f.jsonl").read_text().splitlines()]
    # The block of people in group quarters.
    assert ("feature_drift", "RELP") in {(it["kind"], it["subject"]) for it in findings}
    assert "RELP" in (tmp_path / "r.html").read_text()


def test_compas_is_asked_for_what_it_does_not_tell(data_dir, tmp_path, capsys):
    line = f"init {data_dir}/compas.csv --group race"
    for more, question in [
        ("", "Give --score COL"),
        ("--score decile", "did you mean `decile_score`?"),
        ("--score score_text", "holds no numbers"),
        ("--score decile_score", "Give --threshold"),
    ]:
        assert gapwatch(f"{line} {more}") == 2
        assert question in capsys.readouterr().err
    assert gapwatch(f"{line} --score decile_score --threshold 5") == 0
    assert "two_year_recid, give --label" in capsys.readouterr().err

    assert gapwatch(f"{line} --score decile_score --threshold 5 --label two_year_recid") == 0
    (tmp_path / "c.yaml").write_text(capsys.readouterr().out)
    model = load_settings("c.yaml").models["model"]
    assert (model.fields.timestamp, model.windows) == ("compas_screening_date", ["1d", "30d", "365d"])
    assert model.features["juv_fel_count"].type == "numeric"


def test_features_are_typed_and_the_rest_left_out():
    luck, numbers = np.random.default_rng(1), np.arange(ROWS)
    kept = {
        "income": ("numeric", luck.normal(5e4, 1e4, ROWS).round()),
        "hours_per_week": ("numeric", luck.integers(20, 40, ROWS)),
        "with_gaps": ("numeric", np.where(numbers % 9, luck.random(ROWS).astype(str), "?")),
        "marital": ("categorical", luck.integers(1, 6, ROWS)),
        "zip_code": ("categorical", luck.integers(10_000, 10_200, ROWS)),
        "owner": ("categorical", luck.random(ROWS) < 0.5),
        "purpose": ("categorical", luck.choice(["car", "Car ", "home"], ROWS)),
    }
    sample(
        **{name: values for name, (_, values) in kept.items()},
        timestamp=1_700_000_000 + numbers,
        year=2015 + numbers // 600,
        opened=[f"2024-02-{n % 28 + 1:02}" for n in numbers],
        country=["US"] * ROWS,
        nothing=[None] * ROWS,
        line=numbers + 7,
        customerId=luck.integers(0, 10**6, ROWS),
        email=[f"{n % 20}@example.org" for n in numbers],
        comment=[f"called on the matter of {n % 100}" for n in numbers],
        token=[f"{n * 7919:x}z" for n in numbers],
    )
    assert {name: it.type for name, it in drafted().features.items()} == {k: v[0] for k, v in kept.items()}


def test_classes_in_words_a_threshold_and_labels_apart(capsys):
    fico = np.arange(ROWS) % 40 * 10 + 450
    sample(
        score=None, label=None, fico=fico, decision=np.where(fico >= 660, "approve", "deny"), age=fico / 10
    )
    pl.DataFrame({"loan_id": ["a1", "a2"], "result": ["repaid", "default"]}).write_csv("l.csv")
    options = "--group sex age --labels l.csv --score fico --use-case credit"
    assert gapwatch(f"init s.csv {options}") == 2
    assert "--positive with one of: default, repaid" in capsys.readouterr().err

    model = drafted(f"{options} --positive repaid --positive-prediction approve")
    assert model.positive.model_dump() == {"prediction": "approve", "label": "repaid"}
    assert model.negative.model_dump() == {"prediction": "deny", "label": "default"}
    assert model.fields.id.model_dump() == {"predictions": "id", "labels": "loan_id"}
    assert (model.fields.label, model.threshold, model.groups["age"].edges) == ("result", 660, [25, 60])
    assert model.fairness.criteria == ["demographic_parity", "predictive_parity"]
    assert gapwatch("replay --config c.yaml --predictions s.csv --labels l.csv") == 0
    assert "aside" not in capsys.readouterr().err


def test_a_risk_score_and_a_prediction_that_is_a_score():
    risk = np.arange(ROWS) % 100 / 100
    sample(score=risk, prediction=risk <= 0.2)
    model = drafted("--group sex --use-case fraud")
    assert (model.high_score, model.threshold, model.favourable) == ("negative", 0.2, "negative")

    sample(score=None, prediction=risk)
    assert drafted().fields.score == "prediction" != drafted().fields.prediction


def test_two_likely_scores_are_a_question(capsys):
    sample(score=None, old_score=np.linspace(0, 1, ROWS), new_score=np.linspace(0, 1, ROWS))
    assert gapwatch("init s.csv --group sex") == 2
    assert "which of old_score, new_score is the score" in capsys.readouterr().err


def test_only_a_large_sample_becomes_the_reference(tmp_path):
    sample()
    assert drafted().reference.path == tmp_path / "s.csv"
    assert drafted("--group sex --learn-reference").reference.path is None
    sample(200)
    assert drafted().reference.path is None


def test_users_text_stays_text():
    names = ["a: b", "#c", "null", 'say "x"', "größe", "{x}", "*y"]
    sample(**dict.fromkeys(names, np.linspace(0, 1, ROWS)), sex=["x\nstate_dir: /", "y"] * (ROWS // 2))
    assert list(drafted().features) == names
    assert load_settings("c.yaml").state_dir.name == "state"


def test_a_config_is_not_overwritten(tmp_path):
    sample()
    (tmp_path / "c.yaml").write_text("mine")
    assert gapwatch("init s.csv --group sex -o c.yaml") == 2
    assert (tmp_path / "c.yaml").read_text() == "mine"


@pytest.mark.parametrize("classes", [["bird", "cat", "dog"], list(range(12))])
def test_a_multiclass_sample(classes):
    luck = np.random.default_rng(0)
    sample(
        prediction=luck.choice(classes[: max(len(classes) - 1, 3)], ROWS), label=luck.choice(classes, ROWS)
    )
    model = drafted()
    assert (model.task, model.classes) == ("multiclass", list(map(str, classes)))
    assert (model.fields.prediction, model.fields.score, model.features) == ("prediction", "score", {})


@pytest.mark.parametrize("output", ["prediction", "score"])
def test_a_regression_sample(output, capsys):
    price = np.random.default_rng(0).normal(300, 50, ROWS)
    sample(**{"score": None, output: price + 1}, label=price.round())
    model = drafted()
    assert (model.task, model.fields.prediction, model.features) == ("regression", output, {})

    sample(**{"score": None, output: price}, label=None)
    assert gapwatch("init s.csv --group sex") == 2
    assert "--task regression" in capsys.readouterr().err
    assert drafted("--group sex --task regression").task == "regression"


def test_a_third_decision_or_an_input_called_y_leaves_a_model_binary():
    sample(prediction=["yes", "no"] * (ROWS // 2 - 5) + ["refer"] * 10)
    assert drafted().task == "binary"
    sample(label=None, y=np.linspace(-40, 40, ROWS))
    assert (drafted().task, list(drafted().features)) == ("binary", ["y"])
