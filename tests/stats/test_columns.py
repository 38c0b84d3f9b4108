"""Joint drift, further distances, summaries and proxies, against brute force and other libraries."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import mutual_info_score

from monitor.config.model import ModelConfig
from monitor.engine.offline import replay
from monitor.engine.reference import table_rows
from monitor.files.read import read_events
from monitor.simulate.population import model_config
from monitor.simulate.workload import Episode, Workload, as_events
from monitor.stats.joint import LSDD_RIDGE
from monitor.tally.basis import JOINT
from tests.engine.driving import Driver, Metrics

DISTANCES = ["ks", "wasserstein", "hellinger", "total_variation", "chi_square"]


def fed(tmp_path, reference, current, **settings):
    reference.write_parquet(tmp_path / "r.parquet")
    driver = Driver(
        ModelConfig(**model_config(reference={"path": tmp_path / "r.parquet"}, windows=["7d"], **settings))
    )
    driver.model.feed([as_events(current)], current["time"].max())
    return driver


def stream(rows, *faults, seed=1):
    return Workload(seed, 10**6, episodes=tuple(map(Episode, faults))).numbered(0, rows)


@pytest.mark.parametrize("faults", [(), ("gross-break",), ("correlated-features", "new-category")])
def test_mmd_and_lsdd_agree_with_brute_force(tmp_path, faults):
    reference, current = Workload(1).reference(1500), stream(1200, *faults)
    driver = fed(tmp_path, reference, current)
    model, metrics = driver.model, driver.metrics()
    basis = model.reference.state.bins[JOINT]
    x, y = (
        basis.points(table_rows(as_events(each), model.config, model.codebook, versions=False)[0]).T.astype(
            float
        )
        for each in (current, reference)
    )

    def kernel(a, b, width=2):
        return np.exp(-cdist(a, b, "sqeuclidean") / (width * basis.bandwidth**2))

    within = sum((kernel(a, a).sum() - len(a)) / (len(a) * (len(a) - 1)) for a in (x, y))
    # 64 random frequencies have a standard error of about 15% of the value.
    assert metrics("joint_drift", statistic="mmd") == pytest.approx(
        within - 2 * kernel(x, y).mean(), rel=0.35, abs=3e-4
    )
    centres = basis.centre_points.astype(float)
    overlap, change = (
        kernel(centres, centres, 4),
        kernel(x, centres).mean(axis=0) - kernel(y, centres).mean(axis=0),
    )
    weights = np.linalg.solve(overlap + LSDD_RIDGE * np.eye(len(centres)), change)
    assert metrics("joint_drift", statistic="lsdd") == pytest.approx(
        2 * change @ weights - weights @ overlap @ weights, rel=0.01
    )


def test_joint_tallies_do_not_depend_on_batch_size(tmp_path):
    table = stream(900)
    whole, pieces = (fed(tmp_path, Workload(1).reference(1000), each) for each in (table, table[:1]))
    for piece in table[1:].iter_slices(97):
        pieces.model.feed([as_events(piece)], piece["time"].max())
    assert whole.metrics().select("joint_drift") == pieces.metrics().select("joint_drift") != []


@pytest.fixture(scope="module")
def detailed(tmp_path_factory):
    skewed = {"rent": (pl.col("rent") / 220).exp()}
    reference = Workload(1).reference(5000).with_columns(**skewed)
    current = stream(3000, "gross-break", "new-category").with_columns(**skewed)
    drift = {"statistics": DISTANCES, "summaries": True}
    return (
        fed(tmp_path_factory.mktemp("detailed"), reference, current, drift=drift).metrics(),
        reference,
        current,
    )


@pytest.mark.parametrize("column", ["debt", "income", "rent", "score"])
def test_distances_and_summaries_of_numbers(detailed, column):
    metrics, reference, current = detailed
    now, then = (each.filter(pl.col("sex") == "male")[column].to_numpy() for each in (current, reference))
    spread = np.diff(np.quantile(then, [0.1, 0.9]))[0] / 2.56

    def ours(name, statistic):
        return metrics(name, group="male", column=column, statistic=statistic)

    assert ours("drift", "ks") == pytest.approx(stats.ks_2samp(now, then).statistic, abs=0.01)
    assert ours("drift", "wasserstein") == pytest.approx(
        stats.wasserstein_distance(now, then), abs=0.002 * spread
    )
    assert [ours("column_summary", it) for it in ("mean", "std")] == pytest.approx(
        [now.mean(), now.std(ddof=1)]
    )
    for name, level in {"min": 0, "p01": 0.01, "median": 0.5, "p99": 0.99, "max": 1}.items():
        exact = np.quantile(now, level, method="inverted_cdf")
        assert ours("column_summary", name) == pytest.approx(
            exact, abs=0.03 * np.hypot(spread, exact - np.median(then))
        )
    distinct = metrics("column_summary", column=column, statistic="distinct")
    assert distinct == pytest.approx(current[column].n_unique(), rel=0.2)


def test_distances_of_categories(detailed):
    metrics, reference, current = detailed
    names = current["channel"].unique()
    table = np.array([[(each["channel"] == name).sum() for name in names] for each in (current, reference)])
    p, q = table / table.sum(axis=1, keepdims=True)
    expected = {
        "chi_square": stats.chi2_contingency(table).statistic,
        "hellinger": np.sqrt(1 - np.sqrt(p * q).sum()),
        "total_variation": np.maximum(p - q, 0).sum(),
    }
    assert {it: metrics("drift", column="channel", statistic=it) for it in expected} == pytest.approx(
        expected
    )
    assert metrics("column_summary", column="channel", statistic="distinct") == 4


def test_by_default_none_of_those_is_exported(tmp_path):
    metrics = fed(tmp_path, Workload(1).reference(1000), stream(200)).metrics()
    assert {labels["statistic"] for labels, _ in metrics.select("drift")} == {"psi", "kl", "js"}
    assert metrics.select("column_summary") == []
    # Nothing reveals anything in workload W, and 200 rows must not make it seem so.
    strengths = [value for _, value in metrics.select("proxy_strength", attribute="sex")]
    assert len(strengths) == 11
    assert np.mean(strengths) < 0.02


def test_in_the_adult_data_relationship_is_the_strongest_proxy_for_sex(data_dir, tmp_path):
    table = pl.read_csv(data_dir / "adult.csv.gz", null_values="?").drop_nulls().with_row_index("id")
    table.write_parquet(tmp_path / "adult.parquet")
    names = [name for name in table.columns if name not in ("id", "sex", "income")]
    settings = ModelConfig(
        fields={"prediction": "income", "label": "income"},
        positive=">50K",
        groups=["sex", "race"],
        features={it: {"type": "numeric" if table[it].dtype.is_numeric() else "categorical"} for it in names},
        reference={"path": tmp_path / "adult.parquet"},
        windows=["7d"],
    )
    events = read_events(tmp_path / "adult.parquet", settings, "predictions")
    metrics = Metrics(replay("adult", settings, events).evaluate())
    found = {labels["column"]: value for labels, value in metrics.select("proxy_strength", attribute="sex")}
    assert max(found, key=found.get) == "relationship"
    information = mutual_info_score(table["sex"], table["relationship"])
    assert found["relationship"] == pytest.approx(
        information / mutual_info_score(table["sex"], table["sex"]), abs=1e-3
    )
    shares = {it: metrics("rate", rate="prevalence", group=it) for it in ("all", "Male", "Female", "White")}
    assert shares == pytest.approx(
        {"all": 0.2478, "Male": 0.3125, "Female": 0.1136, "White": 0.2624}, abs=5e-5
    )
    tn, _, _, tp = np.subtract(metrics.confusion(), metrics.confusion(group="White"))
    assert tp / (tn + tp) == pytest.approx(0.1584, abs=5e-5)
