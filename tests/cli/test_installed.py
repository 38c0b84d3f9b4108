"""gapwatch as users get it: installed outside the checkout, from a wheel or a git URL."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.daemon.process import Gapwatch
from tests.services.process import ROOT


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_and_audit_run_once_installed(origin, tmp_path, monkeypatch):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    monkeypatch.chdir(tmp_path)
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    # The dependencies are borrowed, to save minutes. A folder named this way brings none of its own .pth
    # files, so the checkout's editable install stays out of sight.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        call(*pip, "wheel", "--no-deps", source)
        [source] = tmp_path.glob("gapwatch-*.whl")
    call(*pip, "--python", "venv", "install", "--no-deps", "--ignore-installed", source)
    assert call("venv/bin/python", "-c", "import monitor; print(monitor.__file__)").startswith(str(packages))

    program = tmp_path / "venv/bin/gapwatch"
    Path("f.csv").write_text("y,p,g\n1,0.9,apples\n0,0.1,pears\n")
    assert "apples" in call(program, "audit", "f.csv", "--label", "y", "--score", "p", "--group", "g")
    with Gapwatch(tmp_path / "demo", program=[program]) as demo:
        demo.wait_for(lambda metrics: metrics.find("drift", group="asian"))
        assert "<html" in demo.get("/")
        demo.stop()
