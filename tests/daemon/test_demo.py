import subprocess

from tests.services import require, wait_until


def test_the_demo_names_the_group_that_fails(gapwatch, monkeypatch, tmp_path):
    monkeypatch.setenv("GAPWATCH_STATE_DIR", str(tmp_path / "real"))
    demo = gapwatch()
    metrics = demo.wait_for(lambda metrics: metrics.find("finding", kind="fairness_gap", group="asian"), 120)
    wait_until(lambda: "fairness_gap opened" in demo.log.read_text())
    assert f"http://{demo.address}/" in demo.log.read_text()
    assert metrics.find("twin_flip_ratio", group="asian")
    assert "gapwatch_kafka_" not in metrics.text
    assert "<html" in demo.get("/")
    subprocess.run([require("promtool"), "check", "metrics"], input=metrics.text.encode(), check=True)
    demo.process.terminate()
    assert demo.process.wait(10) == 0
    assert not (tmp_path / "real").exists()
