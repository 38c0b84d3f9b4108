"""The real services that the tests run against, each on free loopback ports."""

from tests.services.process import free_port, require, wait_until

__all__ = ["free_port", "require", "wait_until"]
