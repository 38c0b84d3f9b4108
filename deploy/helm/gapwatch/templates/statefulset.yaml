{{- $scheme := ternary "HTTPS" "HTTP" .Values.https }}
{{- $cluster := include "gapwatch.cluster" . }}
{{- $image := printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- $state := "/var/lib/gapwatch/state" }}
{{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "gapwatch.metadata" (list . dict "") }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- if $cluster }}
  # A worker is ready before it has taken up its shards. Give it time before the next one is replaced.
  minReadySeconds: 30
  {{- end }}
  serviceName: {{ include "gapwatch.name" . }}
  # Else a pod that a bad config keeps from starting would block the rollout of the fix.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "gapwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gapwatch.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ toJson .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if $cluster }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints }}
        - {{ merge (deepCopy .) (dict "labelSelector" (dict "matchLabels" (include "gapwatch.selector" $ | fromYaml))) | toJson }}
        {{- end }}
      {{- else }}
      initContainers:
        - name: check-single
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [sh, -c, {{ .Files.Get "files/check-single.sh" | toJson }}]
          env:
            - {name: STATE_DIR, value: {{ $state }}}
            - {name: ABANDONED, value: {{ quote .Values.abandonCluster }}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson $confined }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gapwatch}
      {{- end }}
      containers:
        - name: gapwatch
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/gapwatch/config/gapwatch.yaml]
          env:
            - {name: GAPWATCH_STATE_DIR, value: {{ $state }}}
            - {name: GAPWATCH_HTTP__HOST, value: 0.0.0.0}
            - {name: GAPWATCH_HTTP__PORT, value: "9817"}
            {{- with $cluster }}
            - {name: GAPWATCH_CLUSTER__NAME, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.secrets.token }}
            - name: GAPWATCH_HTTP__TOKEN
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: token}}
            {{- end }}
          {{- with .Values.secrets.env }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9817}
          # Opening a large state, or reading a large reference, takes minutes.
          startupProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson $confined }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gapwatch}
            - {name: config, mountPath: /etc/gapwatch/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.secrets.files }}
            - {name: secrets, mountPath: /etc/gapwatch/secrets, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "gapwatch.name" . }}}
        - name: tmp
          emptyDir: {}
        {{- with .Values.secrets.files }}
        - name: secrets
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
