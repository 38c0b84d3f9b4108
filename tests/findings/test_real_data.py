"""Findings on COMPAS, and on the American Community Survey."""

import polars as pl
import pytest

from monitor.config.model import ModelConfig
from monitor.decode.table import decode_table
from monitor.engine.offline import replay
from monitor.files.read import read_events
from tests.findings.journal import changes, notifications, open_now, opened

CATEGORIES = [
    "SCHL",
    "MAR",
    "RELP",
    "DIS",
    "ESP",
    "CIT",
    "MIG",
    "MIL",
    "ANC",
    "NATIVITY",
    "DEAR",
    "DEYE",
    "DREM",
]


def test_compas_has_a_gap_in_false_positives_between_its_two_largest_groups(data_dir):
    config = ModelConfig(
        fields={"timestamp": "compas_screening_date", "score": "decile_score", "label": "two_year_recid"},
        threshold=5,
        favourable="negative",
        groups={"race": {}},
    )
    model = replay("compas", config, read_events(data_dir / "compas.csv", config, "predictions"))
    assert ("fairness_gap", "Caucasian", "fpr") in open_now(model)
    [finding] = [
        each
        for each in changes(model)
        if (each["group"], each["subject"]) == ("Caucasian", "fpr") and each["state"] == "opened"
    ]
    assert finding["evidence"]["baseline"] == "African-American"


@pytest.fixture(scope="module")
def census(data_dir):
    folder = data_dir / "acs_ma"
    analysis = pl.read_csv(folder / "analysis.csv.gz").join(
        pl.read_csv(folder / "analysis_targets.csv.gz"), on="id", maintain_order="left"
    )
    return pl.read_csv(folder / "reference.csv.gz").select(analysis.columns), analysis


def replay_census(tmp_path, reference, analysis):
    reference.write_parquet(tmp_path / "reference.parquet")
    config = ModelConfig(
        fields={"score": "predicted_probability", "label": "employed"},
        groups={"SEX": {}, "RAC1P": {}},
        features={"AGEP": {"type": "numeric"}} | {name: {"type": "categorical"} for name in CATEGORIES},
        reference={"path": tmp_path / "reference.parquet"},
    )
    return replay("census", config, decode_table(analysis, config, "predictions"))


def test_the_block_of_group_quarters_is_a_handful_of_notifications(tmp_path, census):
    reference, analysis = census
    model = replay_census(tmp_path, reference, analysis)
    # Rows without times are a second apart, so the block is from 13:07 to 15:58 on the second day.
    in_block = [
        each for each in notifications(model) if "1970-01-02T13:07" <= each["time"] <= "1970-01-02T22"
    ]
    assert ("feature_drift", "all", "RELP") in opened(model)
    assert 1 <= len(in_block) <= 6


def test_shuffled_with_its_reference_the_census_shows_no_change(tmp_path, census):
    mixed = pl.concat(census).sample(fraction=1, shuffle=True, seed=0)
    model = replay_census(tmp_path, mixed[: census[0].height], mixed[census[0].height :])
    # The model's gaps between groups are real, and as large in the reference.
    assert {each["kind"] for each in changes(model)} <= {"fairness_gap", "estimated_fairness_gap"}
    assert "page" not in {each["severity"] for each in changes(model)}
