"""Advice on closing a gap. It never changes a model.

histograms    scores by group and label, from a file or from the daemon's tallies
policies      the most profitable thresholds under each criterion
withholding   the alternative that keeps scores calibrated
reweighing    weights for retraining
advice        all of it as plain data; tables and page show that
"""
