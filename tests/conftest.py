"""Fixtures for the real services and the public data sets."""

import contextlib
import os

import pytest

from tests.services.kafka import Kafka
from tests.services.process import ROOT, Unavailable
from tests.services.prometheus import Alertmanager, Prometheus
from tests.services.webhook import Webhook


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that lacks a program or data, except in CI."""
    try:
        return (yield)
    except Unavailable as missing:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            raise
        pytest.skip(str(missing))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def data_dir():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        raise Unavailable(f"the public data sets are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The broker that all tests share, with every listener. Use topic names of your own."""
    with Kafka(tmp_path_factory.mktemp("kafka"), secure=True) as broker:
        yield broker


@pytest.fixture
def faulty_kafka(kafka):
    """The same broker, to stop or freeze: it runs again after the test, whatever happens."""
    yield kafka
    kafka.thaw()
    kafka.start()


def _starter(service, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(service(tmp_path_factory.mktemp("service"), **options))


@pytest.fixture
def prometheus(tmp_path_factory):
    """Call it to start one: `prometheus(targets=["127.0.0.1:9817"], rule_files=[...], alertmanager=...)`."""
    yield from _starter(Prometheus, tmp_path_factory)


@pytest.fixture
def alertmanager(tmp_path_factory):
    """Call it to start one: `alertmanager(webhook=webhook)` or `alertmanager(config={...})`."""
    yield from _starter(Alertmanager, tmp_path_factory)


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def browser():
    from tests.services.chromium import chromium  # Playwright is slow to import

    with chromium() as instance:
        yield instance


@pytest.fixture
def page(browser):
    with contextlib.closing(browser.new_context()) as context:
        yield context.new_page()
