"""One alert per kind of finding. The daemon has weighed the evidence, so none of them waits."""

from monitor.export.rules.alert import Alert, routed
from monitor.export.rules.records import FINDINGS
from monitor.findings.kinds import KINDS, Kind


def alert_name(kind: str) -> str:
    return "Gapwatch" + kind.title().replace("_", "")


def _alert(name: str, kind: Kind) -> Alert:
    # In a kind that notifies, `info` means that another finding is the notification.
    own = ', severity!="info"' if kind.notifies else ""
    return Alert(
        alert_name(name),
        kind.meaning,
        '{{ $labels.model }}{{ if ne $labels.version "all" }} {{ $labels.version }}{{ end }}: '
        "{{ $labels.message }}",
        routed(f'{FINDINGS}{{kind="{name}"{own}}}'),
        # The message is dropped from the labels, or a new wording would be a new alert.
        {"severity": "{{ $labels.severity }}" if kind.notifies else "info", "about": "model", "message": ""},
    )


ALERTS = [_alert(name, kind) for name, kind in KINDS.items()]
