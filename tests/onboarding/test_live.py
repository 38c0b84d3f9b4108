"""`init` and `validate --connect` against a real broker, and the example model server."""

import json
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import pytest
import yaml

from monitor.cli import main
from monitor.config.load import load_settings
from tests.services import free_port, wait_until
from tests.services.process import ROOT


def test_the_example_servers_events_give_a_config_that_fits_them(kafka, tmp_path, capsys):
    topics = [kafka.create_topic(name) for name in ("credit.predictions", "credit.labels")]
    port = free_port()

    def post(path, **request):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", json.dumps(request).encode()) as reply:
            return json.load(reply)

    def first_answer():
        with suppress(OSError):
            return post("predict", income=1000, debt=0, sex="male")

    command = [sys.executable, ROOT / "examples/model_server.py", kafka.bootstrap_servers, str(port)]
    with subprocess.Popen(command) as server:
        try:
            wait_until(first_answer, 30, 0.1, "the example server")
            for n in range(59):
                answer = post("predict", income=30_000 + n, debt=400 * n, sex=["female", "male"][n % 2])
                post("outcome", id=answer["id"], repaid=n % 3 > 0)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0

    config = str(tmp_path / "c.yaml")
    source = f"--topic {topics[0]} --labels-topic {topics[1]} --bootstrap-servers {kafka.bootstrap_servers}"
    assert main(["init", *source.split(), "--group", "sex", "-o", config]) == 0
    assert list(load_settings(config).models["model"].features) == ["income", "debt"]
    assert main(["validate", "--config", config, "--connect"]) == 0
    said = capsys.readouterr().out
    assert "60 of the last 60 events on credit.predictions are usable" in said
    assert "59 of the last 59 labels have their id" in said
    assert "doubt" not in said
    for topic in topics:
        kafka.delete_topic(topic)


@pytest.fixture(scope="module")
def predictions(kafka):
    topic = kafka.create_topic()
    events = [{"id": f"L-{n}", "score": 0.7, "sex": "f", "income": "secret"} for n in range(99)]
    kafka.produce(topic, [*(json.dumps(event).encode() for event in events), b"secret"])
    return topic


@pytest.mark.parametrize(
    ("label", "model", "status", "expected"),
    [
        ({"id": "L-1", "label": 1}, {}, 0, "1 would be rejected as not_json"),
        ({"id": "L-500", "label": 1}, {}, 0, "may be for older predictions"),
        ({"id": 1, "label": 1}, {}, 2, "shaped like x-9 and the labels' like 9"),
        ({"id": "l-1", "label": 1}, {}, 2, "differ in letter case"),
        ({"id": "L-1", "label": "repaid"}, {}, 2, "rejected as unknown_class"),
        ({"id": "L-1", "repaid": 1}, {"fields": {"label": "outcome"}}, 2, "looked for in `outcome`"),
        (None, {"groups": {"sex": {"baseline": "women"}}}, 2, "is its baseline, `women`"),
        (None, {"groups": {"sex": {"baseline": "F"}}}, 0, "99 of the last 100"),
        (None, {"groups": ["gender"]}, 2, "no recent event has a usable `gender`"),
        (None, {"features": {"income": {"type": "numeric"}}}, 2, "99 values of income"),
        (None, {"topics": {"predictions": "absent"}}, 2, "The topic absent does not exist"),
    ],
)
def test_connect_says_what_does_not_fit(kafka, predictions, tmp_path, capsys, label, model, status, expected):
    topics = {"predictions": predictions}
    if label:
        topics["labels"] = kafka.create_topic()
        kafka.produce(topics["labels"], [json.dumps(label).encode()])
    models = {"m": {"topics": topics, "groups": ["sex"]} | model}
    config = tmp_path / "c.yaml"
    config.write_text(
        yaml.safe_dump({"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": models})
    )
    assert main(["validate", "--config", str(config), "--connect"]) == status
    said = capsys.readouterr().out
    assert expected in said
    assert "secret" not in said
    assert "L-1" not in said


def test_connect_sizes_the_join_for_the_traffic_that_it_finds(kafka, tmp_path, capsys):
    topic, start = kafka.create_topic(), int(time.time()) - 3600
    events = [{"id": n, "timestamp": start + n, "score": 0.7, "sex": "f"} for n in range(3600)]
    with kafka.producer() as producer:
        for event in events:
            producer.send(topic, json.dumps(event).encode(), timestamp_ms=1000 * event["timestamp"])
    settings = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "max_state_size": "4GB"}
    settings["models"] = {"m": {"topics": {"predictions": topic}, "groups": ["sex"]}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
    assert main(["validate", "--config", str(tmp_path / "c.yaml")]) == 0
    assert "labels.sample" not in capsys.readouterr().out
    assert main(["validate", "--config", str(tmp_path / "c.yaml"), "--connect"]) == 0
    share = float(capsys.readouterr().out.partition("labels.sample to ")[2].strip().rstrip("."))
    assert share == pytest.approx(4e9 / (86_400 * 1100 * 100), rel=0.15)


def test_connect_does_not_take_a_burst_for_a_day(kafka, tmp_path, capsys):
    topic = kafka.create_topic()
    kafka.produce(topic, [json.dumps({"id": n, "score": 0.7, "sex": "f"}).encode() for n in range(2000)])
    settings = {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}}
    settings["models"] = {"m": {"topics": {"predictions": topic}, "groups": ["sex"]}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
    assert main(["validate", "--config", str(tmp_path / "c.yaml"), "--connect"]) == 0
    said = capsys.readouterr().out
    assert "Give --per-day" in said
    assert "labels.sample" not in said


def test_an_empty_topic_is_no_sample(kafka, capsys):
    source = ["--topic", kafka.create_topic(), "--bootstrap-servers", kafka.bootstrap_servers]
    assert main(["init", *source, "--group", "sex"]) == 2
    assert "is empty" in capsys.readouterr().err
