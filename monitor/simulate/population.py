"""Who the simulated model decides on. Imports nothing heavy."""

from typing import Any

MODEL = "credit"

# Each value's share. Every column is independent of every other, so the model is exactly fair.
GROUPS = {
    "sex": {"female": 0.5, "male": 0.5},
    "race": {"white": 0.60, "hispanic": 0.20, "black": 0.12, "asian": 0.06, "native": 0.02},
}
CATEGORICAL = {
    "region": {"north": 0.3, "south": 0.25, "east": 0.2, "west": 0.15, "islands": 0.1},
    "channel": {"web": 0.5, "app": 0.35, "branch": 0.15},
}
# Normal, with this mean and standard deviation.
NUMERIC = {
    "income": (52_000.0, 11_000.0),
    "debt": (18_000.0, 4_000.0),
    "savings": (9_000.0, 2_000.0),
    "amount": (12_000.0, 2_500.0),
    "rent": (1_100.0, 220.0),
    "tenure": (72.0, 15.0),
    "history": (140.0, 30.0),
    "utilisation": (45.0, 10.0),
}

# Where the faults that averages hide take place.
SMALL_ATTRIBUTE, SMALL_GROUP = "race", "asian"
REFERENCE_ROWS = 50_000


def model_config(**overrides: Any) -> dict[str, Any]:
    """The config of the simulated model, as it would stand in a file."""
    features = {name: {"type": "numeric"} for name in NUMERIC}
    features |= {name: {"type": "categorical"} for name in CATEGORICAL}
    return {"groups": {name: {} for name in GROUPS}, "features": features} | overrides
