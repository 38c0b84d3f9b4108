"""Help, exit statuses, `validate`, and the examples in config/."""

import json
import subprocess
import sys

import pytest

from monitor.cli import COMMANDS, main
from monitor.config.load import load_settings
from monitor.decode.decoder import Decoder
from tests.services.process import ROOT

EXAMPLES = sorted((ROOT / "config").glob("*.yaml"))
MINIMAL = ROOT / "config/minimal.yaml"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: gapwatch {command}" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["--help"], *(["validate", "--config", path] for path in EXAMPLES)])
def test_quick_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "monitor", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "argparse" in modules
    assert not modules & {"numpy", "polars", "scipy", "kafka", "rocksdict"}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_are_valid(path, capsys):
    assert main(["validate", "--config", str(path)]) == 0
    assert "is valid" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["minimal", "loans", "fraud"])
def test_an_example_reads_the_events_in_its_comment(name):
    path = ROOT / f"config/{name}.yaml"
    [config] = load_settings(path).models.values()
    comment = " ".join(line[1:] for line in path.read_text().splitlines() if line.startswith("#"))
    for topic, stream in config.topics.streams().items():
        event = json.JSONDecoder().raw_decode(comment.partition(topic)[2].strip())[0]
        events = Decoder(name, config, stream).decode([json.dumps(event).encode()], [None], [0], now=1 << 41)
        assert (events.frame.height, events.frame["timed"][0]) == (1, True)
        if stream == "predictions":
            columns = [f"group:{it}" for it in config.groups] + [f"feature:{it}" for it in config.features]
            assert None not in events.frame.select(columns).row(0)


def test_validate_proposes_a_sample_that_fits_the_disk(capsys, monkeypatch):
    command = ["validate", "--config", str(MINIMAL), "--per-second", "2000"]
    assert main(command) == 0
    share = capsys.readouterr().out.partition("labels.sample to ")[2].strip().rstrip(".")
    monkeypatch.setenv("GAPWATCH_MODELS__CREDIT__LABELS__SAMPLE", share)
    assert main(command) == 0
    assert "would expire" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("validate --config gone.yaml", "gone.yaml: No such file"),
        ("run --config offline.yaml", "models.m.topics"),
        ("replay --config offline.yaml --model x --predictions f.csv", "one of: m"),
        ("simulate", "say where to"),
        ("simulate --out . --per-day 0.001", "do not fit"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing_behind(line, complaint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "offline.yaml").write_text("models: {m: {groups: [sex]}}")
    assert main(line.split()) == 2
    assert complaint in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["offline.yaml"]
