"""The other commands, beside a running cluster."""

import shutil

import pytest

from monitor.cli import main
from tests.daemon.traffic import labels, predictions


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


def test_a_config_is_checked_against_the_cluster_and_no_folder_passes_for_a_whole_state(
    kafka, topics, config, cluster, run, tmp_path
):
    kafka.produce(topics["predictions"], predictions(range(50)))
    kafka.produce(topics["labels"], labels(range(20)))
    workers = cluster(config(), shards=2)

    def validate(models=workers.config["models"], **terms):
        worker = workers.worker(models=models, cluster=workers.config["cluster"] | terms)
        return run("validate", "--connect", "--config", worker.config_file)

    assert "its first worker founds it" in validate()[1]
    (worker,) = workers.add()
    worker.wait_for_events(70)
    changed = config(threshold=0.25)["models"]
    for (status, text), expected in [
        (validate(), (0, "runs these models")),
        (validate(changed), (2, "differs from revision 1")),
        (validate(changed, revision=2), (0, "changes models.m.threshold")),
        (validate(shards=5), (2, "has 2 partitions, not 5")),
    ]:
        assert status == expected[0], text
        assert expected[1] in text
    assert worker.metrics().total("cluster_revision") == 1

    worker.stop()
    assert "50 20 30" in run("state", "--config", worker.config_file)[1]
    (own,) = (worker.folder / "state").glob("cluster-*")
    for folder in (own.parent, own, own / "shard-0"):
        assert "give its --config" in run("report", "--state", folder)[1]
    copy = shutil.copytree(own / "merged", tmp_path / "copy")
    assert "cannot serve as a backup" in run("state", "backup", tmp_path / "new", "--state", copy)[1]
    assert "cannot serve as a backup" in run("state", "restore", copy, "--state", tmp_path / "new")[1]
    single = workers.worker(cluster=None, state_dir=str(copy)).run_to_its_end()
    assert (single.returncode, "single worker's state" in single.stderr) == (2, True)
