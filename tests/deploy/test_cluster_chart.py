"""The chart with several replicas, and the upgrades between one and several."""

import os
import re
import shlex
import subprocess

import pytest
import yaml

from monitor.cli import build_parser, main
from monitor.config.cluster import ClusterConfig
from monitor.config.load import load_settings
from monitor.errors import UserError
from monitor.state.access import JOINED, check_not_left
from tests.deploy.kubernetes import Kubernetes
from tests.deploy.tools import CHART, call, rendered

CONFIG = yaml.safe_load(yaml.safe_load((CHART / "values.yaml").read_text())["config"])
OTHER_MODELS = {"credit": CONFIG["models"]["credit"] | {"groups": ["sex"]}}


@pytest.fixture
def kubernetes(tmp_path, monkeypatch):
    with Kubernetes() as server:
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(server.kubeconfig()))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
        yield server


@pytest.fixture
def options(tmp_path):
    """Helm's options for these values, and for these changes of the config."""

    def options(values="replicas=1", **config):
        (tmp_path / "given.yaml").write_text(yaml.safe_dump(CONFIG | config))
        return "--namespace=ml", f"--set={values}", f"--set-file=config={tmp_path / 'given.yaml'}"

    return options


@pytest.fixture
def upgrade(kubernetes, options):
    """Renders the chart against what the last call rendered."""

    def upgrade(*values, **config):
        objects = rendered("--dry-run=server", "--disable-openapi-validation", *options(*values, **config))
        kubernetes.install(objects)
        return objects

    return upgrade


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """What gapwatch reads in a pod of these objects, with further variables. It must be valid."""

    def settings(objects, **more):
        file = tmp_path / "mounted.yaml"
        file.write_text(objects["ConfigMap", "gapwatch"]["data"]["gapwatch.yaml"])
        with monkeypatch.context() as patch:
            for name, value in (variables(pod(objects)["containers"][0]) | more).items():
                patch.setenv(name, value)
            assert main(["validate", "--config", str(file)]) == 0
            return load_settings(file)

    return settings


def pod(objects):
    return objects["StatefulSet", "gapwatch"]["spec"]["template"]["spec"]


def variables(container):
    return {each["name"]: each["value"] for each in container["env"] if "value" in each}


def share_variables(text, objects):
    """Of the `kubectl exec` in the text, which must run a real command in the first pod."""
    words = shlex.split(re.search(r"kubectl .* exec .*", text.replace("\\\n", ""))[0])
    assert words[:7] == ["kubectl", "--namespace", "ml", "exec", "risk-gapwatch-0", "--", "env"]
    program = words.index("gapwatch")
    build_parser().parse_args(words[program + 1 :])
    assert words[-2:] == pod(objects)["containers"][0]["args"][-2:]
    return dict(word.split("=") for word in words[7:program])


def notes(*options):
    return call("helm", "install", "risk", CHART, "--dry-run=client", *options).stdout.rpartition("NOTES:")[2]


@pytest.mark.parametrize(
    ("values", "config", "cluster"),
    [
        ("replicas=1", {}, None),
        ("replicas=3", {}, {"name": "ml-risk"}),
        ("replicas=1", {"cluster": {}}, {"name": "ml-risk"}),
        ("replicas=1", {"cluster": None}, {"name": "ml-risk"}),
        (
            "replicas=3",
            {"cluster": {"shards": 12, "revision": 2}},
            {"name": "ml-risk", "shards": 12, "revision": 2},
        ),
        ("replicas=1", {"cluster": {"name": "own"}}, {"name": "own"}),
    ],
)
def test_replicas_or_the_config_turn_the_cluster_on(options, settings, values, config, cluster):
    call("helm", "lint", "--strict", CHART, *options(values, **config))
    objects = rendered(*options(values, **config))
    assert settings(objects).cluster == (cluster and ClusterConfig(**cluster))
    assert (("PodDisruptionBudget", "gapwatch") in objects) == (values == "replicas=3")


def test_the_config_may_be_given_as_values(tmp_path, settings):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump({"config": CONFIG}))
    objects = rendered(
        "--namespace=ml", f"--values={tmp_path / 'values.yaml'}", "--set=config.cluster.shards=4"
    )
    assert settings(objects).cluster == ClusterConfig(name="ml-risk", shards=4)


def test_workers_are_spread_drained_one_at_a_time_and_each_scraped(options):
    objects = rendered(*options("replicas=3"))
    spec, budget = (objects[kind, "gapwatch"]["spec"] for kind in ("StatefulSet", "PodDisruptionBudget"))
    spread = pod(objects)["topologySpreadConstraints"]
    assert (spec["replicas"], budget["maxUnavailable"], budget["selector"]) == (3, 1, spec["selector"])
    assert [each["labelSelector"] for each in spread] == [spec["selector"]] * 2
    assert objects["Service", "gapwatch"]["spec"]["selector"] == spec["selector"]["matchLabels"]
    [endpoint] = objects["ServiceMonitor", "gapwatch"]["spec"]["endpoints"]
    assert "__meta_kubernetes_pod_name" in endpoint["relabelings"][0]["sourceLabels"]


@pytest.mark.parametrize("config", [{}, {"cluster": {"name": "own", "shards": 12, "replication_factor": 2}}])
def test_a_single_worker_becomes_a_cluster_only_after_sharing_with_that_cluster(upgrade, settings, config):
    one = upgrade()
    with pytest.raises(AssertionError, match="stateShared=true") as refusal:
        upgrade("replicas=3", **config)
    three = upgrade("replicas=3,stateShared=true", **config)
    assert settings(one, **share_variables(str(refusal.value), one)) == settings(three)
    before, after = (objects["StatefulSet", "gapwatch"]["spec"] for objects in (one, three))
    mutable = {"replicas", "template", "minReadySeconds"}
    assert {key for key in before | after if before.get(key) != after.get(key)} == mutable


def test_the_notes_and_the_manual_share_with_the_default_cluster(options, settings):
    one, three = (rendered(*options(f"replicas={count}")) for count in (1, 3))
    for text in (notes(*options()), (CHART.parents[2] / "docs/deploying.md").read_text()):
        assert settings(one, **share_variables(text, one)) == settings(three)
    assert f"There are {settings(three).cluster.shards} shards" in notes(*options("replicas=99"))


def test_a_cluster_stays_one_with_fewer_pods_until_it_is_abandoned(upgrade, settings):
    upgrade("replicas=3", cluster={"name": "own"})
    for values in ("replicas=1", "replicas=0", "replicas=3", "abandonCluster=other"):
        assert settings(upgrade(values)).cluster.name == "own"
    with pytest.raises(AssertionError, match="both run and abandon"):
        upgrade("abandonCluster=own", cluster={"name": "own"})
    with pytest.raises(AssertionError, match="takes a cluster's name"):
        upgrade("abandonCluster=own/..")
    assert settings(upgrade("abandonCluster=own")).cluster is None


def test_other_models_need_a_higher_revision_or_another_cluster(upgrade):
    upgrade()
    upgrade(models=OTHER_MODELS)
    with pytest.raises(AssertionError, match="revision: 2"):
        upgrade("replicas=3,stateShared=true")
    upgrade("replicas=3,stateShared=true", cluster={"revision": 2})
    upgrade("replicas=3", cluster={"revision": 2}, evaluate_every="5s")
    with pytest.raises(AssertionError, match="revision: 3"):
        upgrade("replicas=3", cluster={"revision": 2}, models=OTHER_MODELS)
    upgrade("replicas=3", cluster={"name": "afresh"}, models=OTHER_MODELS)


def test_a_single_worker_does_not_start_on_a_clusters_volume_nor_in_a_second_pod(options, tmp_path):
    state = tmp_path / "state"

    def start(values="replicas=1", name="risk-gapwatch-0"):
        spec = pod(rendered(*options(values)))
        [check], [worker] = spec["initContainers"], spec["containers"]
        assert variables(check)["STATE_DIR"] == variables(worker)["GAPWATCH_STATE_DIR"]
        assert check["volumeMounts"][0] in worker["volumeMounts"]
        env = variables(check) | {"STATE_DIR": str(state), "POD_NAME": name, "PATH": os.environ["PATH"]}
        result = subprocess.run(check["command"], env=env, capture_output=True, text=True, check=False)
        assert bool(result.returncode) == bool(result.stderr)
        return result.stderr

    assert start() == ""
    assert "has one pod" in start(name="risk-gapwatch-10")
    (state / "cluster-ml-risk").mkdir(parents=True)
    (state / "cluster-ml-risk" / JOINED).touch()
    (state / "FORMAT").touch()
    for values in ("replicas=1", "abandonCluster=other"):
        assert start(values) == ""
        with pytest.raises(UserError, match="ml-risk"):
            check_not_left(state)
    assert start("abandonCluster=ml-risk") == ""
    assert [path.name for path in state.iterdir()] == ["FORMAT"]
