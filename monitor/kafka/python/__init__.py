"""The client on kafka-python.

It uses the library's connections, authentication and protocol, but not `KafkaConsumer`, which builds
several objects for every record, cannot pass a corrupt one, and hides why a connection failed.
"""

import logging

# It logs every failed attempt to connect, and at debug level passwords and records. We report failures.
logging.getLogger("kafka").setLevel(logging.CRITICAL)
