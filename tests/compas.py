"""ProPublica's published table for COMPAS, which every way into the engine must reproduce."""

# TN, FP, FN, TP
TABLE = {
    ("all", "all"): (2681, 1282, 1216, 2035),
    ("race", "African-American"): (990, 805, 532, 1369),
    ("race", "Caucasian"): (1139, 349, 461, 505),
}
MODEL = {
    "fields": {"score": "decile_score", "label": "two_year_recid"},
    "threshold": 5,
    "favourable": "negative",
    "groups": {"race": {"baseline": "Caucasian"}, "sex": {}},
}


def table_in(metrics, window, **labels):
    return {key: metrics.confusion(window, attribute=key[0], group=key[1], **labels) for key in TABLE}
