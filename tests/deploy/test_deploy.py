"""The files in deploy/, checked by their own tools. Docker, Kubernetes and systemd are not started."""

import json
import os
import re
import shutil
import sys
import zipfile
from importlib.metadata import version

import pytest
import yaml

from monitor.cli import build_parser, main
from monitor.export.rules import rules_file
from tests.deploy.tools import CHART, call, rendered
from tests.services.process import ROOT

DASHBOARDS = sorted((ROOT / "grafana/dashboards").glob("*.json"))


def test_the_chart_passes_lint_and_has_this_release():
    call("helm", "lint", "--strict", CHART)
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("gapwatch")


def test_a_packaged_chart_carries_the_linked_files(tmp_path):
    call("helm", "package", CHART, "--destination", tmp_path)
    packaged, in_place = (
        call("helm", "template", "risk", chart).stdout for chart in (*tmp_path.iterdir(), CHART)
    )
    assert packaged == in_place


def test_the_chart_holds_a_valid_config_and_the_same_rules_and_dashboards(tmp_path, monkeypatch):
    objects = rendered("--set", "prometheusRule.runbookUrl=https://wiki.example.org/r")
    rules = objects["PrometheusRule", "gapwatch"]["spec"]
    assert rules == yaml.safe_load(rules_file("https://wiki.example.org/r"))
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules))
    call("promtool", "check", "rules", tmp_path / "rules.yml")
    for path in DASHBOARDS:
        [text] = objects["ConfigMap", f"gapwatch-{path.stem}"]["data"].values()
        assert json.loads(text) == json.loads(path.read_text())

    [container] = objects["StatefulSet", "gapwatch"]["spec"]["template"]["spec"]["containers"]
    build_parser().parse_args(container["args"])
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    (tmp_path / "config.yaml").write_text(objects["ConfigMap", "gapwatch"]["data"]["gapwatch.yaml"])
    assert main(["validate", "--config", str(tmp_path / "config.yaml")]) == 0


def test_the_chart_takes_a_config_file_and_secrets():
    config = ROOT / "config/production.yaml"
    settings = "https=true,secrets.env=login,secrets.files=certificates,secrets.token=guard"
    extras = "serviceMonitor.labels.release=prom,nodeSelector.disk=ssd,extraVolumes[0].name=reference"
    objects = rendered(
        "--set-file", f"config={config}", "--set", f"{settings},{extras},dashboards.enabled=false"
    )
    assert objects["ConfigMap", "gapwatch"]["data"]["gapwatch.yaml"] == config.read_text()
    assert ("ConfigMap", "gapwatch-overview") not in objects

    pod = objects["StatefulSet", "gapwatch"]["spec"]["template"]
    [container] = pod["spec"]["containers"]
    monitor, service = objects["ServiceMonitor", "gapwatch"], objects["Service", "gapwatch"]
    [endpoint] = monitor["spec"]["endpoints"]
    assert container["envFrom"] == [{"secretRef": {"name": "login"}}]
    assert container["env"][-1]["valueFrom"]["secretKeyRef"] == endpoint["authorization"]["credentials"]
    assert (container["livenessProbe"]["httpGet"]["scheme"], endpoint["scheme"]) == ("HTTPS", "https")
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["config", "tmp", "secrets", "reference"]
    assert pod["spec"]["nodeSelector"] == {"disk": "ssd"}
    assert monitor["metadata"]["labels"]["release"] == "prom"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"] == pod["metadata"]["labels"]


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")  # reading the file needs no Docker
    file = ROOT / "deploy/compose/compose.yaml"
    return json.loads(call("docker-compose", "--file", file, "config", "--format", "json").stdout)["services"]


def mounts(service):
    return {each["target"]: each["source"] for each in service.get("volumes", ()) if each["type"] == "bind"}


def test_compose_mounts_files_that_pass_their_tools(services, tmp_path):
    for service in services.values():
        assert all(map(os.path.exists, mounts(service).values()))
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
    for target, source in mounts(services["prometheus"]).items():
        shutil.copy(source, tmp_path / target.rpartition("/")[2])
    call("promtool", "check", "config", tmp_path / "prometheus.yml")
    call("amtool", "check-config", *mounts(services["alertmanager"]).values())
    assert main(["validate", "--config", *mounts(services["gapwatch"]).values()]) == 0
    build_parser().parse_args(services["simulator"]["command"])
    [provider] = yaml.safe_load((ROOT / "grafana/provisioning/dashboards/gapwatch.yml").read_text())[
        "providers"
    ]
    assert provider["options"]["path"] in mounts(services["grafana"])


def test_the_example_prometheus_config_passes():
    call("promtool", "check", "config", ROOT / "config/prometheus/prometheus.yml")


def test_the_systemd_unit_verifies_without_a_remark():
    result = call("systemd-analyze", "verify", ROOT / "deploy/systemd/gapwatch.service")
    assert "gapwatch.service" not in result.stderr


def test_what_the_dockerfile_copies_builds_a_gapwatch_that_exports_its_dashboards(tmp_path):
    source, unpacked = tmp_path / "src", tmp_path / "unpacked"
    source.mkdir()
    for line in re.findall(r"^COPY (?!--)(.+)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE):
        *names, target = line.split()
        for name in names:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, source / target, symlinks=True)
            else:
                shutil.copy(ROOT / name, source / target)
    call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", source, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(unpacked)
    call(sys.executable, "-m", "monitor", "export", "out", cwd=unpacked)
    assert (unpacked / "out/alerts.yml").read_text() == rules_file()
    for path in DASHBOARDS:
        assert (unpacked / "monitor/export/dashboards" / path.name).is_file()
        assert (unpacked / "out/dashboards" / path.name).read_text() == path.read_text()
