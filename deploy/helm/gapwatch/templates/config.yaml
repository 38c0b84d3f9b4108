apiVersion: v1
kind: ConfigMap
{{ include "gapwatch.metadata" (list . dict "") }}
data:
  gapwatch.yaml: {{ ternary .Values.config (toYaml .Values.config) (kindIs "string" .Values.config) | toJson }}
