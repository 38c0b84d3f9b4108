"""Retrain as before, with gapwatch's weights, and under a constraint. Compare on held-out data.

pip install fairlearn
gapwatch advise train.csv --label hired --group sex --reweigh weighted.csv
python retrain_with_fairlearn.py weighted.csv test.csv hired 1 sex
"""

import sys

import pandas as pd
from fairlearn.metrics import demographic_parity_difference
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def main(train_file: str, test_file: str, label: str, positive: str, group: str) -> None:
    train, test = (pd.read_csv(file, dtype={label: str}).dropna() for file in (train_file, test_file))
    weights = train.pop("sample_weight")
    # The group shapes the training, but is no input: these models decide without it.
    inputs = train.columns.drop([label, group])
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    x, y = encoder.fit_transform(train[inputs]), train[label] == positive
    test_x, test_y = encoder.transform(test[inputs]), test[label] == positive

    def model() -> LogisticRegression:
        return LogisticRegression(max_iter=1000)

    # Or EqualizedOdds, TruePositiveRateParity, FalsePositiveRateParity.
    constrained = ExponentiatedGradient(model(), DemographicParity(difference_bound=0.01))
    constrained.fit(x, y, sensitive_features=train[group])
    decisions = {
        "plain": model().fit(x, y).predict(test_x),
        "reweighed": model().fit(x, y, sample_weight=weights).predict(test_x),
        "constrained": constrained.predict(test_x, random_state=0),
    }
    for name, decided in decisions.items():
        gap = demographic_parity_difference(test_y, decided, sensitive_features=test[group])
        print(f"{name:12} accuracy {(decided == test_y).mean():.3f}  selection gap {gap:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
