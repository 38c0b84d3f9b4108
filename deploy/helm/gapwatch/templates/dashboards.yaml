{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "gapwatch.metadata" (list $ $.Values.dashboards.labels (printf "-%s" (base $path | trimSuffix ".json"))) }}
data:
  gapwatch-{{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
