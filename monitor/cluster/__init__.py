"""Several workers that share the work of one. Kafka does all the coordination.

The work is cut into shards, which a consumer group deals out. Events flow through three steps:

    router     decodes a shard's input partitions, and sends each event to the shard of its id
    joiner     keeps that shard's ledger, and reports what changed, summed where there is much of it
    judge      on the worker with shard 0: adds the reports up in one `Engine`, which judges the findings

Each step writes its messages, its state and its offsets in one transaction. Every worker keeps a replica of
the judge's state, which it serves, and from which its joiners take the bins.

    worker                        the loop's side: which shards run here
    shard, router, joiner         the first two steps
    judge, merged, replica        the third, and its copies
    messages, inbox, reports      what passes between them
    changelog, tenure             state that outlives its worker, and has one owner
    charter, topics, reading      what all must agree on, and the way to Kafka
    seed                          the move from one worker
"""
