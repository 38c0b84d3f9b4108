{{- if .Values.prometheusRule.enabled }}
{{- $runbooks := .Values.prometheusRule.runbookUrl | default "docs/runbooks.md" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "gapwatch.metadata" (list . .Values.prometheusRule.labels "") }}
spec:
  {{- .Files.Get "files/alerts.yml" | replace "docs/runbooks.md#" (printf "%s#" $runbooks) | nindent 2 }}
{{- end }}
