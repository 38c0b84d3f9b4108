"""What the peers that work on pandas share."""

import pandas as pd


def read(path, groups, categorical=()):
    """Categories are much quicker to group by than text."""
    return pd.read_csv(path, dtype=dict.fromkeys([*groups, *categorical], "category"))


def slices(frame, groups, features):
    """Each slice's name, rows and columns. As in gapwatch, intersections have only the score's drift."""
    yield "all", frame, ["score", *features]
    for by in ([group] for group in groups):
        yield from ((name, rows, ["score", *features]) for name, rows in frame.groupby(by, observed=True))
    crossed = frame[[*groups, "score"]].groupby(groups, observed=True)
    yield from ((name, rows, ["score"]) for name, rows in crossed)
