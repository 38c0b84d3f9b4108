{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "gapwatch.metadata" (list . .Values.serviceMonitor.labels "") }}
spec:
  selector:
    matchLabels:
      {{- include "gapwatch.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ ternary "https" "http" .Values.https }}
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
      {{- with .Values.secrets.token }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
      # A name that outlasts the pod's address lets the rules tell a removed model from a dead monitor.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_name]
          separator: /
          targetLabel: instance
{{- end }}
