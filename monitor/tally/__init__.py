"""Bins rows and adds them up, per version, time bucket and slice. Every statistic is a function of these sums."""
