"""The client on librdkafka, through confluent-kafka."""
