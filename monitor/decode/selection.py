"""Several models on one topic or in one file."""

import polars as pl

from monitor.config.events import Stream
from monitor.decode.values import as_words
from monitor.words import folded


def select_model(names: pl.Series, model: str, stream: Stream) -> tuple[list[int], list[int]]:
    """The rows that are this model's, and the predictions that name none.

    A label that names no model is every model's.

    >>> select_model(pl.Series(["Credit", "fraud", None]), "credit", "predictions")
    ([0], [2])
    """
    words = as_words(names).values
    ours = words.is_in([name for name in words.unique().drop_nulls() if folded(name) == folded(model)])
    nameless = words.is_null().arg_true().to_list() if stream == "predictions" else []
    return ours.fill_null(stream == "labels").arg_true().to_list(), nameless
