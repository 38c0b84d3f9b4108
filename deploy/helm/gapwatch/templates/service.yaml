apiVersion: v1
kind: Service
{{ include "gapwatch.metadata" (list . dict "") }}
spec:
  clusterIP: None
  selector:
    {{- include "gapwatch.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9817, targetPort: http}
