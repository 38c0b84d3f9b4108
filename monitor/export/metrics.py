"""The whole catalogue of metrics."""

from importlib import import_module

from monitor.catalogue import METRICS, Metric


def all_metrics() -> dict[str, Metric]:
    # A metric registers when its module is imported, and the daemon imports all that it serves.
    import_module("monitor.daemon.daemon")
    return dict(sorted(METRICS.items()))
