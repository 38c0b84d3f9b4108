"""What only one shard meets in its partitions."""

from monitor.times import HOUR
from tests.daemon.test_formats import registered
from tests.daemon.traffic import labels, now, predictions
from tests.decode.schemas import RegistryServer


def test_a_stray_word_is_not_the_negative_class_and_every_worker_knows_of_a_stall(kafka, cluster):
    start, models = now() - 3 * HOUR, {}
    topics = {"predictions": kafka.create_topic()}
    kafka.produce(topics["predictions"], predictions(range(200)), timestamp_ms=start)
    outcomes = labels(range(100), label="repaid") + labels(range(100, 200), label="default")
    for stray in (0, 1):  # whichever shard comes first
        own = topics | {"labels": kafka.create_topic(partitions=2)}
        kafka.produce(own["labels"], outcomes, timestamp_ms=start + HOUR, partition=1 - stray)
        kafka.produce(
            own["labels"], labels([999], label="repayed"), timestamp_ms=start + 2 * HOUR, partition=stray
        )
        models[f"worded{stray}"] = {"topics": own, "positive": {"prediction": "1", "label": "default"}}
    with RegistryServer() as registry:
        models["stalled"] = registered(kafka, registry)
        registry.failure = 503, b"down"
        models = {name: model | {"groups": ["sex"], "windows": ["1d"]} for name, model in models.items()}
        workers = cluster(
            {"kafka": {"bootstrap_servers": kafka.bootstrap_servers}, "models": models}, shards=2
        )
        workers.add()[0].wait_for(lambda it: it.total("events_total") == 802)
        workers.add()
        for worker in workers.settle():
            worker.wait_for(lambda it: it.total("events_total") == 802 and it.total("cluster_stalled_shards"))
            assert "Not every shard can read the events of stalled" in worker.get("/")
        registry.failure = None
        metrics = worker.wait_for(
            lambda it: it.total("events_total") == 812 and not it.total("cluster_stalled_shards")
        )
    for name in ("worded0", "worded1"):
        assert metrics.total("rejected_events_total", model=name) == 1
        assert metrics.confusion("1d", model=name) == (0, 100, 0, 100)
