import itertools
import json
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest
from kafka.admin import MemberToRemove

from monitor.errors import UserError
from monitor.kafka import membership, open_membership
from monitor.kafka.librdkafka.member import LibrdkafkaMember
from monitor.kafka.python.assignment import Claim, assign
from monitor.kafka.python.member import PythonMember
from tests.services import wait_until
from tests.services.process import ROOT

SESSION = 6  # the least that a broker allows
SHARDS = frozenset(range(6))
OTHER = {"kafka-python": "librdkafka", "librdkafka": "kafka-python"}

WORKER = """
import sys
from monitor.config.kafka import KafkaConfig
from monitor.kafka import open_membership

servers, library, topic, session = sys.argv[1:]
member = open_membership(KafkaConfig(bootstrap_servers=servers, client=library), topic, topic, int(session))
for _ in sys.stdin:
    print(sorted(member.owned()), flush=True)
"""


class Worker(subprocess.Popen):
    """A member in a process of its own."""

    def __init__(self, config, topic):
        arguments = [config.bootstrap_servers, config.client, topic, str(SESSION)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        super().__init__([sys.executable, "-c", WORKER, *arguments], cwd=ROOT, **pipes)

    def ask(self):
        self.stdin.write(b"\n")

    def answer(self):
        return frozenset(json.loads(self.stdout.readline()))

    def owned(self):
        self.ask()
        return self.answer()

    def __exit__(self, *failure):
        self.kill()
        super().__exit__(*failure)


@pytest.fixture
def topic(kafka):
    return kafka.create_topic(partitions=len(SHARDS))


@pytest.fixture
def join(config, topic):
    with ExitStack() as stack:

        def join(library=config.client, topic=topic, session=SESSION):
            chosen = config.model_copy(update={"client": library})
            return stack.enter_context(closing(open_membership(chosen, topic, topic, session)))

        yield join


def settled(*members, timeout=30):
    """The members' shares, once each shard has one owner and the shares are even."""

    def shares():
        owned = [member.owned() for member in members]
        even = all(len(share) == len(SHARDS) // len(members) for share in owned)
        return even and frozenset().union(*owned) == SHARDS and owned

    return wait_until(shares, timeout)


def member_ids(admin, group):
    return [member["member_id"] for member in admin.describe_groups([group])[group]["members"]]


@contextmanager
def watching(member):
    """Gives the list of the member's successive shares."""
    seen, done = [member.owned()], threading.Event()

    def watch():
        while not done.wait(0.005):
            if (owned := member.owned()) != seen[-1]:
                seen.append(owned)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("mixed", [pytest.param(False, marks=pytest.mark.slow), True])
def test_members_keep_what_they_can_as_others_come_and_go(kafka, join, topic, library, mixed):
    kafka.produce(topic, [b"never read"])
    first = join(session=60)  # far longer than `settled` waits, so a member that goes must say so
    settled(first)
    second = join(OTHER[library] if mixed else library, session=60)
    of_two = settled(first, second)
    with watching(first) as firsts, watching(second) as seconds:
        third = join(session=60)
        of_three = settled(first, second, third)
        third.close()
        again = settled(first, second)
    for number, seen in enumerate([firsts, seconds]):
        assert of_three[number] < of_two[number]
        assert set(seen) <= {of_two[number], of_three[number], again[number]}
        assert of_three[number] < again[number]
    assert third.owned() == frozenset()
    assert kafka.published(topic, group=topic) == 0


@pytest.mark.slow
def test_a_frozen_member_is_replaced_and_owns_nothing_when_it_wakes(config, join, topic):
    with Worker(config, topic) as worker:
        survivor = join()
        settled(survivor, worker)
        with watching(survivor) as seen:
            worker.send_signal(signal.SIGSTOP)
            time.sleep(SESSION + 0.5)
            settled(survivor)
        assert all(seen[0] <= share for share in seen)
        worker.ask()
        worker.send_signal(signal.SIGCONT)
        assert worker.answer() == frozenset()
        settled(survivor, worker)


@pytest.mark.slow
def test_the_shards_of_a_killed_member_go_to_the_others(config, join, topic):
    with Worker(config, topic) as worker:
        wait_until(worker.owned)  # so it leads the group
        first, second = join(), join()
        before = settled(first, second, worker)
        with watching(first) as seen:
            worker.kill()
            after = settled(first, second)
    assert set(seen) <= {before[0], after[0]}
    assert before[0] < after[0]
    assert before[1] < after[1]


@pytest.mark.slow
def test_a_member_that_is_not_asked_leaves_until_it_is(join, monkeypatch):
    monkeypatch.setattr(membership, "STUCK_AFTER", 2)
    stuck, other = join(session=60), join(session=60)
    settled(stuck, other)
    settled(other)
    assert stuck.owned() == frozenset()
    settled(stuck, other)


@pytest.mark.slow
def test_a_member_that_is_thrown_out_owns_nothing_until_it_is_back(kafka, config, join, topic):
    member = join()
    settled(member)
    with kafka.admin() as admin:
        (member_id,) = member_ids(admin, topic)
        with Worker(config, topic) as worker:
            settled(member, worker)
        admin.remove_group_members(topic, [MemberToRemove(member_id=member_id)])
    wait_until(lambda: not member.owned())  # the dead worker holds up the rebalance
    settled(member)


@pytest.mark.slow
def test_a_member_that_is_closed_while_it_joins_leaves_too(kafka, config, join, topic):
    with Worker(config, topic) as worker:
        wait_until(worker.owned)
    member = join(session=60)  # the dead worker holds up the rebalance
    with kafka.admin() as admin:
        wait_until(lambda: len(member_ids(admin, topic)) == 2)
    member.close()
    settled(join())


@pytest.mark.slow
def test_a_client_that_fails_is_replaced(join, monkeypatch, library, caplog):

    member = join(session=60)
    settled(member)
    with monkeypatch.context() as patch:
        patch.setattr(LibrdkafkaMember if library == "librdkafka" else PythonMember, "poll", lambda _: 1 / 0)
        wait_until(lambda: not member.owned())
    settled(member)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.slow
def test_a_crash_of_the_broker_moves_no_shard(faulty_kafka, join):
    # A broker that has crashed runs the members' sessions for some seconds before it lets them in.
    first, second = join(session=45), join(session=45)
    before = settled(first, second)
    with watching(first) as seen:
        faulty_kafka.kill()
        faulty_kafka.start()
        after = settled(first, second, join())
    assert seen == [before[0], after[0]]
    assert after[0] < before[0]
    assert after[1] < before[1]


@pytest.mark.slow
def test_shards_are_kept_through_a_restart_that_outlasts_the_session(faulty_kafka, join):
    first, second = join(), join()
    settled(first, second)
    with watching(first) as firsts, watching(second) as seconds:
        faulty_kafka.stop()
        time.sleep(2.5 * SESSION)
        faulty_kafka.start()
        time.sleep(2.5 * SESSION)
        settled(first, second)
    assert {len(share) for share in firsts + seconds} == {3}
    settled(first, second, join())


@pytest.mark.slow
def test_a_member_waits_for_the_broker_and_the_topic(faulty_kafka, join, topic):
    faulty_kafka.stop()
    member = join(topic=f"{topic}-late")
    assert member.owned() == frozenset()
    faulty_kafka.start()
    faulty_kafka.create_topic(f"{topic}-late", len(SHARDS))
    settled(member)


def test_a_session_that_the_broker_refuses_is_explained(join):
    with pytest.raises(UserError, match=r"group\.min\.session\.timeout\.ms"):
        wait_until(join(session=3).owned)


def test_the_assignment_is_even_and_moves_only_what_it_must():
    rng = random.Random(0)
    for shards in range(1, 14):
        owned, names = {}, map(str, itertools.count())
        for generation in range(30):
            owned = {name: share for name, share in owned.items() if rng.random() < 0.7}
            owned |= {next(names): [] for _ in range(rng.randrange(not owned, 3))}
            first = assign(shards, {name: Claim(generation, share) for name, share in owned.items()})
            final = assign(shards, {name: Claim(generation, share) for name, share in first.items()})
            taken = {number for share in owned.values() for number in share}
            for name, share in owned.items():
                assert taken.intersection(first[name]) <= set(share)  # nothing has two owners
                assert set(share) <= set(final[name]) or set(final[name]) <= set(share)
            assert sorted(itertools.chain(*final.values())) == list(range(shards))
            assert max(map(len, final.values())) - min(map(len, final.values())) <= 1
            owned = final


def test_the_newer_of_two_claims_wins():
    assert assign(2, {"a": Claim(1, [0]), "b": Claim(2, [0])}) == {"a": [1], "b": [0]}
