"""What leaves the monitor: metrics, pages, rules and dashboards."""
