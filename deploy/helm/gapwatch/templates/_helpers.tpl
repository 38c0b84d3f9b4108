{{- define "gapwatch.name" -}}
{{- ternary .Release.Name (printf "%s-gapwatch" .Release.Name) (contains "gapwatch" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "gapwatch.selector" -}}
app.kubernetes.io/name: gapwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, further labels, and a suffix for the name. */}}
{{- define "gapwatch.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ include "gapwatch.name" $root }}{{ index . 2 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "gapwatch.selector" $root | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
    {{- range $name, $value := index . 1 }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
{{- end }}
