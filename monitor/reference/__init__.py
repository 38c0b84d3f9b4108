"""What `gapwatch reference` does. The reference itself is kept by `engine.reference`.

stream     the predictions of a span of Kafka, with their labels
handover   a replacement's way into the state, whether or not the daemon holds it
summary    what a reference holds, as plain data
"""
