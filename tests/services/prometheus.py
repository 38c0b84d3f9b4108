"""Prometheus and Alertmanager."""

import json
import urllib.parse
import urllib.request

import yaml

from tests.services.process import Service, free_port, require


class _WebService(Service):
    def __init__(self, folder, config):
        super().__init__(folder)
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.config_file = self.folder / "config.yaml"
        self.config_file.write_text(yaml.safe_dump(config))

    def is_ready(self):
        with urllib.request.urlopen(f"{self.url}/-/ready", timeout=5):
            return True

    def get(self, path, **parameters):
        with urllib.request.urlopen(
            f"{self.url}{path}?{urllib.parse.urlencode(parameters)}", timeout=30
        ) as reply:
            return json.load(reply)


class Prometheus(_WebService):
    """Scrapes `targets` (host:port) as the job `gapwatch`. `config` replaces top-level keys."""

    def __init__(self, folder, targets=(), rule_files=(), alertmanager=None, interval="1s", config=None):
        settings = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "scrape_configs": [{"job_name": "gapwatch", "static_configs": [{"targets": list(targets)}]}],
            "rule_files": [str(path) for path in rule_files],
        }
        if alertmanager:
            settings["alerting"] = {
                "alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]
            }
        super().__init__(folder, settings | (config or {}))

    def command(self):
        return [
            require("prometheus"),
            f"--config.file={self.config_file}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={self.address}",
        ]

    def query(self, promql):
        """An instant query's result: [{"metric": {labels}, "value": [time, "number"]}, ...]."""
        return self.get("/api/v1/query", query=promql)["data"]["result"]

    def alerts(self):
        return self.get("/api/v1/alerts")["data"]["alerts"]


class Alertmanager(_WebService):
    """Sends every alert to `webhook` at once, unless `config` gives a whole configuration."""

    def __init__(self, folder, webhook=None, config=None):
        hooks = [{"url": webhook.url}] if webhook else []
        default = {
            "route": {"receiver": "test", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "test", "webhook_configs": hooks}],
        }
        super().__init__(folder, config or default)

    def command(self):
        return [
            require("prometheus-alertmanager", "alertmanager"),
            f"--config.file={self.config_file}",
            f"--storage.path={self.folder / 'data'}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]

    def alerts(self):
        return self.get("/api/v2/alerts")
