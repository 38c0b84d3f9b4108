"""Recording rules. None keeps a target's labels but the first, so a model counts once wherever it runs.

A rule that reads its own last value remembers it while gapwatch is not there to be asked.
"""

from monitor.export.policy import ROUTING_LABELS, ROUTING_PREFIX

LAST_SERVED = "gapwatch:model_last_served:timestamp"
MODELS = "gapwatch:model:info"
FINDINGS = "gapwatch:finding:info"
SILENCE = "gapwatch:silence:seconds"
USUAL_SILENCE = "gapwatch:usual_silence:seconds"
LAST_READY = "gapwatch:reference_last_ready:timestamp"
GAPS = "gapwatch:kafka_gaps:total"

SERVED = "gapwatch_model_configured"
# The model's numbers describe the present, and not a backlog.
CURRENT = "(gapwatch_catching_up == 0)"
FINDING_LABELS = ("model", "version", "kind", "attribute", "group", "subject")
ROUTING = ", ".join(ROUTING_LABELS)

_FINDING = ", ".join(FINDING_LABELS)


def _routing() -> str:
    renames = "".join(f',\n    "{name}", "$1", "{ROUTING_PREFIX}{name}", "(.*)")' for name in ROUTING_LABELS)
    return "label_replace(" * len(ROUTING_LABELS) + "\n    gapwatch_routing_info" + renames


RECORDS = {
    # A model is forgotten when its last target answers without it, or after a week.
    LAST_SERVED: f"""\
max by (job, instance, model) ({SERVED}) * time()
or on (model)
({LAST_SERVED} > time() - 7 * 86400 unless on (job, instance) gapwatch_build_info)
""",
    # One series per model, with its routing labels. Instances that disagree must not break every join.
    MODELS: f"""\
topk by (model) (1, max by (model, {ROUTING}) (
  {_routing()}
))
or on (model) ({MODELS} and on (model) {LAST_SERVED})
or on (model) group by (model) ({LAST_SERVED})
""",
    # The findings that are open now, or were when the model was last current. A page outweighs a ticket.
    FINDINGS: f"""\
topk by ({_FINDING}) (1,
  max by ({_FINDING}, severity, message) (
    (2 * gapwatch_finding_info{{severity="page"}} or gapwatch_finding_info)
    and on (job, instance, model) {CURRENT}
  )
)
or ({FINDINGS} and on (model) {MODELS} unless on (model) {CURRENT})
""",
    # In event time, which stands still while the broker is away. Before any prediction, since the start.
    SILENCE: f"""\
min by (model, stream) (
  (
    gapwatch_event_time_seconds
      - on (job, instance, model) group_right () gapwatch_last_event_timestamp_seconds
    or on (job, instance, model, stream)
    (gapwatch_events_total{{stream="predictions"}} * 0 + time())
      - on (job, instance) group_left () gapwatch_start_timestamp_seconds
  )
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
max by (model) (gapwatch_reference_ready == 1) * time()
or (last_over_time({LAST_READY}[1d]) and on (model) {MODELS})
or max by (model) ({MODELS}) * time()
""",
    # Records are mostly lost while gapwatch is down, and `increase` cannot see across that.
    GAPS: f"""\
max by (model, topic) (
  gapwatch_kafka_topic_info
  * on (job, instance, topic) group_left () sum by (job, instance, topic) (gapwatch_kafka_gaps_total)
)
or ({GAPS} and on (model) {MODELS} unless on (model) {SERVED})
""",
}
