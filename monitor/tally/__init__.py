"""Bins rows and adds them up, per version, time bucket and slice."""
