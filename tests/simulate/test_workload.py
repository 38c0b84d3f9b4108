import json
import uuid

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from monitor.simulate.faults import FAULTS
from monitor.simulate.oversight import with_oversight
from monitor.simulate.serialise import json_lines, with_ids
from monitor.simulate.workload import MONDAY, Episode, Playback, Workload
from monitor.times import DAY, HOUR

SMALL = pl.col("race") == "asian"


def day(*faults):
    return Workload(seed=1, per_day=400_000, episodes=tuple(map(Episode, faults))).rows(MONDAY, MONDAY + DAY)


def selected(rows, label):
    return (rows.filter(label=label)["score"] >= 0.5).mean()


def test_the_healthy_model_is_calibrated_and_fair():
    rows = day()
    assert rows.height == 400_000
    assert stats.kstest(rows["score"], stats.beta(2, 2).cdf).pvalue > 0.001
    assert rows.filter(pl.col("score").is_between(0.7, 0.8))["label"].mean() == pytest.approx(0.75, abs=0.01)
    assert rows.filter(SMALL).height / rows.height == pytest.approx(0.06, abs=0.002)
    assert selected(rows.filter(SMALL), 1) == pytest.approx(11 / 16, abs=0.015)


def test_rows_depend_on_the_seed_and_not_on_how_the_span_is_cut():
    workload = Workload(per_day=77_777, label_delay=HOUR, episodes=(Episode("tpr-drop", MONDAY + HOUR),))
    cuts = [MONDAY, MONDAY + 1, MONDAY + 2, MONDAY + 5 * HOUR + 7, MONDAY + DAY]
    pieces = [workload.rows(start, end) for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    assert_frame_equal(pl.concat(pieces), workload.rows(MONDAY, MONDAY + DAY))
    assert not Workload(seed=1).numbered(0, 9).equals(Workload(seed=2).numbered(0, 9))


def test_tpr_drop_changes_one_rate_of_one_group():
    healthy, faulty = day(), day("tpr-drop")
    drop = selected(healthy.filter(SMALL), 1) - selected(faulty.filter(SMALL), 1)
    assert drop == pytest.approx(0.20, abs=0.012)
    untouched = ~SMALL | (pl.col("label") == 0)
    assert_frame_equal(healthy.filter(untouched), faulty.filter(untouched))


def test_feature_shift_is_three_quarters_of_a_deviation():
    rows = day("feature-shift")
    rest = rows.filter(~SMALL)["income"]
    assert (rest.mean() - rows.filter(SMALL)["income"].mean()) / rest.std() == pytest.approx(0.75, abs=0.02)


def test_correlated_features_keep_their_distributions():
    rows = day("correlated-features")
    assert np.corrcoef(rows["amount"], rows["rent"])[0, 1] == pytest.approx(0.9, abs=0.01)
    assert stats.ks_2samp(rows["rent"], day()["rent"]).pvalue > 0.001


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_acts_only_during_its_episode(fault):
    episode = Episode(fault, MONDAY + HOUR, MONDAY + 2 * HOUR, every=3 * HOUR)
    for hour, during in enumerate([False, True, False, False, True, False]):
        span = MONDAY + hour * HOUR, MONDAY + (hour + 1) * HOUR
        assert Workload(episodes=(episode,)).rows(*span).equals(Workload().rows(*span)) != during


def test_playback_gives_each_label_once_after_its_delay():
    workload = Workload(label_delay=DAY, version_every=DAY)
    predictions, labels = map(pl.concat, zip(*Playback(workload, 50_000).batches(7_000), strict=True))
    assert predictions["row"].to_list() == sorted(labels["row"]) == list(range(50_000))
    assert predictions["version"].unique(maintain_order=True).to_list() == ["v1", "v2", "v3"]
    assert labels["time"].is_sorted()
    assert (labels.sort("row")["time"] - predictions["time"]).is_between(DAY / 2, 1.5 * DAY).all()


def test_events_are_json_with_distinct_uuids():
    predictions, labels = Playback(Workload()).until(MONDAY + DAY)
    lines = json_lines(with_ids(predictions, seed=0))
    ids = [json.loads(line)["id"] for line in lines]
    assert len({uuid.UUID(text) for text in ids}) == 20_000
    assert ids == with_ids(labels, seed=0)["id"].to_list()
    assert json.loads(lines[0])["timestamp"] == "2026-01-05T00:00:00.000Z"
    assert 290 < np.mean([len(line) for line in lines]) < 350


def test_review_is_fair_and_only_the_failed_groups_twins_flip():
    workload = Workload(episodes=(Episode("tpr-drop"),))
    events = with_ids(with_oversight(workload.numbered(0, 50_000), workload), workload.seed)
    assert events["id"].is_unique().all()
    positive = pl.col("score") >= 0.5
    overturned = events.drop_nulls("decision").group_by("race").agg((positive != pl.col("decision")).mean())
    assert overturned["score"].is_between(0.01, 0.035).all()
    pairs = events.join(events, left_on="id", right_on="twin")
    assert pairs.height == 5000
    assert (pairs["race"] != pairs["race_right"]).all()
    assert set(pairs.filter(positive != (pl.col("score_right") >= 0.5))["race"]) == {"asian"}
