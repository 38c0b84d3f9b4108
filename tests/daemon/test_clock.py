import pytest

from monitor.daemon import clock
from monitor.times import DAY, HOUR, SECOND

START = 1_800_000_000_000


@pytest.fixture
def machine(monkeypatch):
    times = {"elapsed": 0, "step": 0}
    monkeypatch.setattr(clock, "monotonic_time", lambda: times["elapsed"])
    monkeypatch.setattr(clock, "wall_time", lambda: START + times["elapsed"] + times["step"])
    return times


def test_a_small_correction_is_followed_at_once(machine):
    steady = clock.SteadyClock()
    machine.update(elapsed=SECOND, step=5 * SECOND)
    assert (steady.now(), steady.step) == (START + 6 * SECOND, 0)


@pytest.mark.parametrize("step", [DAY, -DAY])
def test_a_step_that_is_taken_back_leaves_no_trace(machine, step):
    steady = clock.SteadyClock()
    machine.update(elapsed=SECOND, step=step)
    assert (steady.now(), steady.step) == (START + SECOND, step)
    steady.witness(START + SECOND)
    machine.update(elapsed=2 * SECOND, step=0)
    assert (steady.now(), steady.step) == (START + 2 * SECOND, 0)


def test_a_step_is_followed_once_records_agree(machine):
    steady = clock.SteadyClock()
    machine.update(step=DAY)
    assert steady.now() == START
    steady.witness(START + DAY)
    assert (steady.now(), steady.step) == (START + DAY, 0)


def test_a_step_is_never_followed_while_records_disagree(machine):
    steady = clock.SteadyClock()
    for elapsed in range(0, 3 * HOUR, HOUR // 2):
        machine.update(elapsed=elapsed, step=-DAY)
        assert steady.now() == START + elapsed
        steady.witness(START + elapsed)


def test_a_step_is_followed_once_it_has_lasted(machine):
    steady = clock.SteadyClock()
    machine.update(step=DAY)
    steady.now()
    machine.update(elapsed=2 * HOUR)
    assert steady.now() == START + DAY + 2 * HOUR
