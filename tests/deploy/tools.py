"""Runs the tools that check the files in deploy/."""

import subprocess

import yaml

from tests.services import require
from tests.services.process import ROOT

CHART = ROOT / "deploy/helm/gapwatch"


def call(program, *arguments, **options):
    result = subprocess.run(
        [require(program), *arguments], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def rendered(*options):
    """The chart's objects, by kind and name."""
    objects = yaml.safe_load_all(call("helm", "template", "risk", CHART, *options).stdout)
    return {(each["kind"], each["metadata"]["name"].removeprefix("risk-")): each for each in objects if each}
