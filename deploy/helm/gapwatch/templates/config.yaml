{{- include "gapwatch.checkUpgrade" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "gapwatch.metadata" (list . dict "") }}
  {{- with include "gapwatch.cluster" . }}
  annotations:
    gapwatch/cluster: {{ quote . }}
  {{- end }}
data:
  gapwatch.yaml: {{ include "gapwatch.config" . | toJson }}
