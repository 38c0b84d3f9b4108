"""The exported statistics equal scipy's, scikit-learn's and Fairlearn's."""

import fairlearn.metrics
import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn import metrics as sklearn

from monitor.stats.intervals import newcombe, wilson
from tests.engine.driving import T0, Driver, config


def population(seed, size, shift=0.0, rare=False):
    random = np.random.default_rng(seed)
    sex = random.choice(["f", "m"], size)
    race = random.choice(["a", "b", "c"], size, p=[0.6, 0.3, 0.1])
    score = random.beta(0.2, 9, size) if rare else random.beta(2 + (race == "c"), 2 + shift, size)
    return pl.DataFrame(
        {
            "id": np.arange(size),
            "timestamp": T0 + np.arange(size),
            "sex": sex,
            "race": race,
            "score": score,
            "label": (random.random(size) < score).astype(int),
            "income": random.normal(shift, 1, size),
            "region": random.choice(["n", "s", "w"], size, p=[0.5 - shift / 4, 0.3, 0.2 + shift / 4]),
            "weight": random.choice([1.0, 2.5, 10.0], size),
        }
    )


def run(tmp_path, reference, current, **settings):
    reference.write_parquet(tmp_path / "reference.parquet")
    model = config(
        groups={"sex": {}, "race": {}},
        features={"income": {"type": "numeric"}, "region": {"type": "categorical"}},
        reference={"path": tmp_path / "reference.parquet"},
        windows=["1d"],
        **settings,
    )
    return Driver(model).feed(current).metrics()


@pytest.fixture(scope="module", params=range(3))
def case(request, tmp_path_factory):
    reference, current = population(request.param, 4000), population(100 + request.param, 3000, shift=0.4)
    return run(tmp_path_factory.mktemp("case"), reference, current), reference, current


def slices(table):
    yield {"attribute": "all", "group": "all"}, table
    for columns in (["sex"], ["race"], ["sex", "race"]):
        for groups, rows in table.group_by(columns):
            yield {"attribute": ",".join(columns), "group": ",".join(groups)}, rows


def test_rates_intervals_f1_and_auc(case):
    metrics, _, current = case
    for labels, rows in slices(current):
        truth, decision = rows["label"].to_numpy(), rows["score"].to_numpy() >= 0.5
        tn, fp, fn, tp = sklearn.confusion_matrix(truth, decision).ravel()
        assert metrics.confusion(**labels) == [tn, fp, fn, tp]
        expected = {
            "selection": (fairlearn.metrics.selection_rate(truth, decision), len(rows)),
            "tpr": (sklearn.recall_score(truth, decision), tp + fn),
            "fpr": (fairlearn.metrics.false_positive_rate(truth, decision), fp + tn),
            "ppv": (sklearn.precision_score(truth, decision), tp + fp),
            "npv": (sklearn.precision_score(truth, decision, pos_label=0), tn + fn),
            "accuracy": (sklearn.accuracy_score(truth, decision), len(rows)),
            "prevalence": (truth.mean(), len(rows)),
        }
        for rate, (value, total) in expected.items():
            interval = stats.binomtest(round(value * total), int(total)).proportion_ci(method="wilson")
            found = [metrics(name, rate=rate, **labels) for name in ("rate", "rate_lower", "rate_upper")]
            assert found == pytest.approx([value, *interval])
        assert metrics("f1", **labels) == pytest.approx(sklearn.f1_score(truth, decision))
        assert metrics("roc_auc", **labels) == pytest.approx(
            sklearn.roc_auc_score(truth, rows["score"]), abs=0.002
        )


def test_gaps_are_to_the_largest_group_of_the_reference(case):
    metrics, _, _ = case
    ours, theirs = (metrics("rate", rate="fpr", attribute="race", group=group) for group in "ca")
    assert metrics("gap", rate="fpr", attribute="race", group="c") == pytest.approx(ours - theirs)
    assert metrics("gap", rate="fpr", attribute="race", group="a") is None


@pytest.mark.parametrize(
    ("ours", "theirs", "interval"),
    [  # Newcombe (1998), table II
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
        ((10, 10), (0, 20), (0.6791, 1.0)),
    ],
)
def test_newcombe_interval(ours, theirs, interval):
    assert newcombe(wilson(*ours), wilson(*theirs))[1:] == pytest.approx(interval, abs=1e-4)


def test_parity_equals_fairlearn(case):
    metrics, _, current = case
    for attribute in ("sex", "race", "sex,race"):
        groups = current.select(attribute.split(",")).to_pandas()
        for criterion in ("demographic_parity", "equal_opportunity", "equalized_odds"):
            for form in ("difference", "ratio"):
                oracle = getattr(fairlearn.metrics, f"{criterion}_{form}")
                expected = oracle(
                    current["label"].to_numpy(),
                    (current["score"] >= 0.5).to_numpy().astype(int),
                    sensitive_features=groups,
                )
                assert metrics(f"parity_{form}", attribute=attribute, criterion=criterion) == pytest.approx(
                    expected
                )


def test_drift_equals_scipy(case):
    metrics, reference, current = case

    def histogram(rows, column):
        if column == "region":
            return [(rows[column] == value).sum() for value in "nsw"]
        if column == "prediction":
            return np.bincount(rows["score"].to_numpy() >= 0.5)
        deciles = np.quantile(reference[column], np.linspace(0.1, 0.9, 9))
        return np.histogram(rows[column], [-np.inf, *deciles, np.inf])[0]

    parts = {labels["group"]: rows for labels, rows in slices(reference)}
    for labels, rows in slices(current):
        for column in ("score", "prediction", "income", "region"):
            found = {
                name: metrics("drift", column=column, statistic=name, **labels)
                for name in ("psi", "kl", "js")
            }
            if "," in labels["attribute"] and column in ("income", "region"):
                assert found["psi"] is None
                continue
            p, q = histogram(rows, column), histogram(parts[labels["group"]], column)
            assert found["js"] == pytest.approx(jensenshannon(p, q, base=2) ** 2)
            if min(*p, *q) > 0:
                assert found["kl"] == pytest.approx(stats.entropy(p, q))
                assert found["psi"] == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p))


@pytest.mark.parametrize("high_score", ["positive", "negative"])
def test_auc_with_rare_positives_in_either_direction(tmp_path, high_score):
    reference, current = population(1, 20_000, rare=True), population(2, 20_000, rare=True)
    expected = sklearn.roc_auc_score(current["label"], current["score"])
    if high_score == "negative":
        reference, current = (rows.with_columns(score=1 - pl.col("score")) for rows in (reference, current))
    assert run(tmp_path, reference, current, high_score=high_score)("roc_auc") == pytest.approx(
        expected, abs=0.002
    )


def test_weighted_rates_equal_scikit_learn(tmp_path):
    current = population(3, 3000)
    metrics = run(tmp_path, population(4, 1000), current, fields={"weight": "weight"})
    arguments = {
        "y_true": current["label"],
        "y_pred": current["score"] >= 0.5,
        "sample_weight": current["weight"],
    }
    assert metrics("rate", rate="tpr") == pytest.approx(sklearn.recall_score(**arguments))
    assert metrics("f1") == pytest.approx(sklearn.f1_score(**arguments))
    area = sklearn.roc_auc_score(current["label"], current["score"], sample_weight=current["weight"])
    assert metrics("roc_auc") == pytest.approx(area, abs=0.002)
