"""The broker is down, restarts or freezes."""

import contextlib
import subprocess
import sys
import time

import pytest

from monitor.config.kafka import KafkaConfig
from monitor.kafka import Producer, Unreachable, read_recent
from tests.kafka.reading import Recorder, numbered
from tests.services import free_port


def assert_outage_is_seen(reader):
    reader.until(lambda: not reader.status().reachable)
    status = reader.status()
    assert not status.caught_up
    assert {(each.state, each.lag) for each in status.partitions.values()} <= {("unknown", None)}


def test_no_broker_is_never_taken_for_caught_up(library):
    config = KafkaConfig(bootstrap_servers=f"127.0.0.1:{free_port()}", client=library)
    with Recorder(config, ["events"], {"events": {"id": None, "offsets": {"0": 7}}}) as reader:
        reader.until(lambda: config.bootstrap_servers in reader.status().problem)
        assert_outage_is_seen(reader)
        reader.commit()
        assert reader.checkpoint() == {"events": {"id": None, "offsets": {"0": 7}}}


@pytest.mark.slow
def test_one_off_work_fails_when_there_is_no_broker(library):
    config = KafkaConfig(bootstrap_servers=f"127.0.0.1:{free_port()}", client=library)
    with pytest.raises(Unreachable, match=config.bootstrap_servers):
        read_recent(config, "events", 1)
    with pytest.raises(Unreachable, match=config.bootstrap_servers):
        Producer(config)


def test_a_dead_bootstrap_server_is_passed_over(kafka, library):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(3))
    config = KafkaConfig(
        bootstrap_servers=[f"127.0.0.1:{free_port()}", kafka.bootstrap_servers], client=library
    )
    with Recorder(config, [topic]) as reader:
        assert reader.until_caught_up().values == numbered(3)


@pytest.mark.slow
def test_down_at_start_then_restarted_then_frozen(faulty_kafka, config):
    broker, topic = faulty_kafka, faulty_kafka.create_topic()
    broker.produce(topic, numbered(10))
    broker.stop()
    with Recorder(config, [topic]) as reader:
        reader.until(lambda: "does not answer" in reader.status().problem)
        broker.start()
        reader.until_caught_up(10)
        for round_, (fail, recover) in enumerate(
            [(broker.kill, broker.start), (broker.freeze, broker.thaw)], 1
        ):
            fail()
            failed_at = time.time() * 1000
            reader.commit()
            assert_outage_is_seen(reader)
            assert all(each.read_through <= failed_at for each in reader.status().partitions.values())
            recover()
            broker.produce(topic, numbered(10, 10 * round_))
            reader.until_caught_up(10 * round_ + 10)
    assert (reader.values, reader.gaps) == (numbered(30), [])


DAEMON = """
import signal, sys, threading
from monitor.config.kafka import KafkaConfig
from monitor.kafka import DeadLetters, Reader

servers, client, topic = sys.argv[1:]
config, stop = KafkaConfig(bootstrap_servers=servers, client=client), threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
letters = DeadLetters(config, topic)
with Reader(config, [topic]) as reader:
    while not (batches := reader.poll().batches):
        pass
    print("reading", flush=True)
    while not stop.is_set():
        reader.poll()
        reader.commit()
    letters.send(batches[0], [0], ["late"])
letters.close()
"""


@pytest.mark.slow
@pytest.mark.parametrize("frozen_for", [0.5, 8])
def test_sigterm_ends_the_process_while_the_broker_is_frozen(faulty_kafka, config, frozen_for):
    topic = faulty_kafka.create_topic()
    faulty_kafka.produce(topic, [b"one"])
    command = [sys.executable, "-c", DAEMON, config.bootstrap_servers, config.client, topic]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon, contextlib.ExitStack() as cleanup:
        cleanup.callback(daemon.kill)
        assert daemon.stdout.readline() == b"reading\n"
        faulty_kafka.freeze()
        time.sleep(frozen_for)
        daemon.terminate()
        assert daemon.wait(10) == 0
