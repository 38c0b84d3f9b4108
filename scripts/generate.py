"""Writes the files that are generated and committed. Run it with `make generate`."""

from pathlib import Path

from grafana import drift, fairness, overview, pipeline
from monitor.export.rules import rules_file
from scripts.references import config_reference, metric_reference

ROOT = Path(__file__).resolve().parents[1]
DASHBOARDS = {"overview": overview, "fairness": fairness, "drift": drift, "pipeline": pipeline}


def generated() -> dict[str, str]:
    """Each file's text, by its path in the repository."""
    return {
        "config/prometheus/alerts.yml": rules_file(),
        "docs/config.md": config_reference(),
        "docs/metrics.md": metric_reference(),
        **{f"grafana/dashboards/{name}.json": module.build() for name, module in DASHBOARDS.items()},
    }


if __name__ == "__main__":
    for name, text in generated().items():
        path = ROOT / name
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")
            print(f"Wrote {name}")
