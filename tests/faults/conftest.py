from tests.daemon.conftest import config, gapwatch, topics, traffic

__all__ = ["config", "gapwatch", "topics", "traffic"]
