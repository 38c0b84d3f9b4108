"""Recording rules. Only the first three keep a target's labels, so a model counts once wherever it runs.

A rule that reads its own last value remembers it while gapwatch is not there to be asked.
"""

from monitor.export.policy import ROUTING_LABELS, ROUTING_PREFIX

LAST_SERVED = "gapwatch:model_last_served:timestamp"
HEARD = "gapwatch:worker_last_heard:timestamp"
BEHIND = "gapwatch:worker_behind:seconds"
MODELS = "gapwatch:model:info"
FINDINGS = "gapwatch:finding:info"
SILENCE = "gapwatch:silence:seconds"
USUAL_SILENCE = "gapwatch:usual_silence:seconds"
LAST_READY = "gapwatch:reference_last_ready:timestamp"
GAPS = "gapwatch:kafka_gaps:total"

SERVED = "gapwatch_model_configured"
# The model's numbers describe the present, and not a backlog.
CURRENT = f"(gapwatch_catching_up == 0 unless on (job, instance) {BEHIND})"
WORKER = "gapwatch_cluster_judge"
SUPERSEDED = "(gapwatch_cluster_worker_superseded == 1)"
# On a cluster's worker: a shard is missing, or its copy of the merged state is old.
STALE = "(gapwatch_cluster_stale_shards > 0)"
FINDING_LABELS = ("model", "version", "kind", "attribute", "group", "subject")
ROUTING = ", ".join(ROUTING_LABELS)

_FINDING = ", ".join(FINDING_LABELS)


def own_topics(names: str = "routed|reports") -> str:
    """A pattern for the topics through which a cluster's workers pass events."""
    return f"gapwatch[.][^.]+[.]({names})"


def _routing() -> str:
    renames = "".join(f',\n    "{name}", "$1", "{ROUTING_PREFIX}{name}", "(.*)")' for name in ROUTING_LABELS)
    in_force = f"gapwatch_routing_info unless on (job, instance) {SUPERSEDED}"
    return "label_replace(" * len(ROUTING_LABELS) + f"\n    {in_force}{renames}"


def _own_gaps(name: str) -> str:
    """A topic at a time, as no join may have several models on one side and several topics on the other."""
    gaps = f'sum by (job, instance, topic) (gapwatch_kafka_gaps_total{{topic=~"{own_topics(name)}"}})'
    return f"    or {SERVED} * on (job, instance) group_left (topic)\n    {gaps}"


RECORDS = {
    # A model is forgotten when its last target answers without it, or after a week.
    LAST_SERVED: f"""\
max by (job, instance, model) ({SERVED}) * time()
or on (model)
({LAST_SERVED} > time() - 7 * 86400 unless on (job, instance) gapwatch_build_info)
""",
    # How recent a worker's copy of the merged state is, by the judge's clock and not by its own.
    HEARD: f"""\
{SERVED} * on (job, instance) group_left ()
max by (job, instance) (gapwatch_cluster_shard_heard_timestamp_seconds)
""",
    # Workers that are starting, stuck or cut off, while another is not. What they say of a model is ignored.
    BEHIND: f"""\
max by (job, instance, model) (max by (model) ({HEARD}) - on (model) group_right () {HEARD})
> on (job, instance) group_left () (60 + gapwatch_evaluation_interval_seconds)
""",
    # One series per model, with its routing labels. Instances that disagree must not break every join.
    MODELS: f"""\
topk by (model) (1, max by (model, {ROUTING}) (
  {_routing()}
))
or on (model) ({MODELS} and on (model) {LAST_SERVED})
or on (model) group by (model) ({LAST_SERVED})
""",
    # The findings that are open now, or were when the model was last current and had all its shards.
    # The highest severity that any instance gives one wins.
    FINDINGS: f"""\
topk by ({_FINDING}) (1,
  max by ({_FINDING}, severity, message) (
    (
      3 * gapwatch_finding_info{{severity="page"}}
      or 2 * gapwatch_finding_info{{severity="ticket"}}
      or gapwatch_finding_info
    )
    and on (job, instance, model) {CURRENT}
  )
)
or on ({_FINDING})
({FINDINGS} and on (model) {MODELS} unless on (model) ({CURRENT} unless on (job, instance) {STALE}))
""",
    # In event time, which stands still while the broker is away. Before any prediction, since the
    # start of the oldest instance.
    SILENCE: f"""\
min by (model, stream) (
  gapwatch_event_time_seconds - on (job, instance, model) group_right () gapwatch_last_event_timestamp_seconds
  and on (job, instance, model) {CURRENT}
)
or max by (model, stream) (
  (gapwatch_events_total{{stream="predictions"}} * 0 + time())
    - on (job, instance) group_left () gapwatch_start_timestamp_seconds
  and on (job, instance, model) {CURRENT}
)
""",
    # Within an hour of this time last week, else yesterday: nights, weekends and batches are no outage.
    USUAL_SILENCE: f"""\
max_over_time({SILENCE}[2h] offset 167h)
or max_over_time({SILENCE}[2h] offset 23h)
or {SILENCE} * 0
""",
    # When the reference was last complete or, if it never was, when the model appeared.
    LAST_READY: f"""\
max by (model) (gapwatch_reference_ready == 1 unless on (job, instance) {BEHIND}) * time()
or (last_over_time({LAST_READY}[1d]) and on (model) {MODELS})
or max by (model) ({MODELS}) * time()
""",
    # Records are mostly lost while gapwatch is down, and `increase` cannot see across that.
    # What a cluster loses from its own topics may be of any of its models.
    GAPS: f"""\
max by (model, topic) (
  (
    gapwatch_kafka_topic_info
    * on (job, instance, topic) group_left () sum by (job, instance, topic) (gapwatch_kafka_gaps_total)
{_own_gaps("routed")}
{_own_gaps("reports")}
  )
  unless on (job, instance) {STALE}
)
or ({GAPS} and on (model) {MODELS} unless on (model) ({SERVED} unless on (job, instance) {STALE}))
""",
}
