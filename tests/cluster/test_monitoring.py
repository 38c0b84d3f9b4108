"""Three real workers, and a real Prometheus with the committed rules and the dashboards' queries."""

import json

import pytest

from monitor.times import HOUR
from tests.daemon.traffic import bulk_producer, encoded, now
from tests.export.dashboards import CLUSTER_PANELS, DASHBOARDS, RULES_FILE, filled, named_metrics, queries
from tests.services import wait_until
from tests.services.prometheus import Prometheus

PEOPLE = 4000
CHOSEN = {"job": ".+", "instance": ".+", "model": "m", "version": "all", "window": "7d", "attribute": "sex"}
PANELS = [*queries(DASHBOARDS["overview"]), *queries(DASHBOARDS["pipeline"])]


def send_unfair_decisions(kafka, topic):
    """Over the last hours, so that they have been judged. They all wait for their labels."""
    events = encoded(
        {"id": n, "sex": sex, "score": 0.9 if n % 10 < (2 if sex == "female" else 8) else 0.1}
        for n in range(PEOPLE)
        for sex in ["female" if n // 10 % 3 == 0 else "male"]
    )
    start = now() - 4 * HOUR
    with bulk_producer(kafka) as producer:
        producer.send(topic, events, times=[start + n * 4 * HOUR // PEOPLE for n in range(PEOPLE)])


def shown(server, title):
    """The values of each query of the panels of that title."""
    exprs = [filled(expr, CHOSEN | {"__rate_interval": "10s"}) for at, expr in PANELS if at == title]
    return [sorted(float(each["value"][1]) for each in server.query(expr)) for expr in exprs]


def wait_to_show(server, title, values):
    wait_until(lambda: shown(server, title) == values, message=f"{values} in {title}")


def raised(server):
    """The alerts that fire or are about to."""
    return [alert for alert in server.alerts() if alert["labels"]["severity"] in ("page", "ticket")]


def names(alerts):
    return sorted((alert["labels"]["alertname"], alert["state"]) for alert in alerts)


@pytest.mark.slow
def test_a_model_counts_once_and_its_finding_outlasts_a_worker(kafka, topics, config, cluster, tmp_path):
    send_unfair_decisions(kafka, topics["predictions"])
    # No takeover within the test, so that a shard stays missing.
    three = cluster(config(fairness={"criteria": ["demographic_parity"]}), session_timeout="5m")
    workers = three.add(3)
    with Prometheus(tmp_path / "prometheus", [it.address for it in workers], [RULES_FILE]) as server:
        judge, follower, doomed = three.settle()
        for worker in workers:
            worker.wait_for(lambda it: it.total("events_total") == PEOPLE and it.total("catching_up") == 0)
        gap = ("GapwatchFairnessGap", "firing")
        wait_until(lambda: names(raised(server)) == [gap], message="one alert")
        [before] = raised(server)
        expected = {
            "Models watched": [[1]],
            "Findings": [[1], [1]],  # each dashboard's annotation
            "Waiting in the join": [[0, PEOPLE]],
            "Workers": [[3]],
            "Shards on each worker": [[1, 1, 1]],
            "Shards missing": [[0]],
        }
        for title, values in expected.items():
            wait_to_show(server, title, values)
        assert shown(server, "Models")[2] == [PEOPLE]
        assert all(all(shown(server, title)) for title in CLUSTER_PANELS)
        assert all(map(server.query, (it for it in named_metrics() if "_cluster_" in it)))
        assert len(server.query("gapwatch:kafka_gaps:total")) == len(topics) + 2
        assert "A cluster of 3 shards. This worker runs shard 0; it is the judge." in judge.get("/")

        lost = json.loads(doomed.get("/status.json"))["cluster"]["running"]
        doomed.kill()
        missing, gone = ("GapwatchShardMissing", "pending"), ("GapwatchTargetDown", "pending")
        wait_until(lambda: missing in names(raised(server)), 60, 0.5, "the shard to be missed")
        assert names(raised(server)) == [gap, missing, gone]
        assert before["activeAt"] in [alert["activeAt"] for alert in raised(server)]
        assert (shown(server, "Shards missing"), shown(server, "Workers")) == ([[1]], [[2]])
        assert shown(server, "Waiting in the join") == [[0, PEOPLE]]
        status = json.loads(follower.get("/status.json"))
        assert (status["state"], status["cluster"]["missing"]) == ("impaired", lost)
        [group] = server.get("/api/v1/rules")["data"]["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
