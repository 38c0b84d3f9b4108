import pytest

from monitor.config.kafka import KafkaConfig


@pytest.fixture(params=["kafka-python", "librdkafka"])
def library(request):
    """Every test that takes this is a contract that both libraries must meet."""
    return request.param


@pytest.fixture
def config(kafka, library):
    return KafkaConfig(bootstrap_servers=kafka.bootstrap_servers, client=library)


@pytest.fixture
def secure(kafka, library):
    def build(listener, sasl=None, **tls):
        tls = {"ca_file": kafka.certificates.ca} | tls
        return KafkaConfig(bootstrap_servers=kafka.address(listener), client=library, tls=tls, sasl=sasl)

    return build
