{{/* The config, as YAML text. */}}
{{- define "gapwatch.config" -}}
{{- ternary .Values.config (toYaml .Values.config) (kindIs "string" .Values.config) -}}
{{- end }}

{{/* With the namespace, as releases of one name may share a Kafka. */}}
{{- define "gapwatch.defaultCluster" -}}
{{- printf "%s-%s" .Release.Namespace .Release.Name | replace "." "-" | trunc 100 -}}
{{- end }}

{{/* The installed release's ConfigMap, as JSON. Empty where Helm cannot see it, as in `helm template`. */}}
{{- define "gapwatch.installed" -}}
{{- lookup "v1" "ConfigMap" .Release.Namespace (include "gapwatch.name" .) | toJson -}}
{{- end }}

{{/* The cluster's name, or nothing for a single worker. A release that is a cluster stays one. */}}
{{- define "gapwatch.cluster" -}}
{{- $config := include "gapwatch.config" . | fromYaml -}}
{{- $before := include "gapwatch.installed" . | fromJson | dig "metadata" "annotations" "gapwatch/cluster" "" -}}
{{- $before = ternary "" $before (eq $before (toString .Values.abandonCluster)) -}}
{{- if or (gt (int .Values.replicas) 1) (hasKey $config "cluster") $before -}}
{{- get ($config.cluster | default dict) "name" | default $before | default (include "gapwatch.defaultCluster" .) -}}
{{- end -}}
{{- end }}

{{/* Copies the single worker's state into the cluster that more replicas would form. */}}
{{- define "gapwatch.share" -}}
{{- $terms := (include "gapwatch.config" . | fromYaml).cluster | default dict -}}
kubectl --namespace {{ .Release.Namespace }} exec {{ include "gapwatch.name" . }}-0 -- env GAPWATCH_CLUSTER__NAME=
{{- $terms.name | default (include "gapwatch.defaultCluster" .) }}
{{- range $key := list "shards" "replication_factor" }}
{{- with get $terms $key }} GAPWATCH_CLUSTER__{{ upper $key }}={{ . }}{{ end }}
{{- end }} gapwatch state share --config /etc/gapwatch/config/gapwatch.yaml
{{- end }}

{{/* Refuses an upgrade that would lose the state, or whose pods would refuse to start. */}}
{{- define "gapwatch.checkUpgrade" -}}
{{- $cluster := include "gapwatch.cluster" . -}}
{{- $installed := include "gapwatch.installed" . | fromJson -}}
{{- if not (regexMatch "^[A-Za-z0-9-]*$" (toString .Values.abandonCluster)) -}}
  {{- fail "abandonCluster takes a cluster's name." -}}
{{- end -}}
{{- if and $cluster (eq $cluster (toString .Values.abandonCluster)) -}}
  {{- fail (printf "These values both run and abandon the cluster %s. Unset abandonCluster, or give the config another cluster.name." $cluster) -}}
{{- end -}}
{{- if and $cluster $installed -}}
  {{- $before := dig "metadata" "annotations" "gapwatch/cluster" "" $installed -}}
  {{- $old := dig "data" "gapwatch.yaml" "" $installed | fromYaml -}}
  {{- $new := include "gapwatch.config" . | fromYaml -}}
  {{- $was := get ($old.cluster | default dict) "revision" | default 1 | int -}}
  {{- $is := get ($new.cluster | default dict) "revision" | default 1 | int -}}
  {{- if and (not $before) (not .Values.stateShared) -}}
    {{- fail (printf "This release is a single worker, whose state a cluster would lack. Run\n\n  %s\n\nand then upgrade with --set stateShared=true." (include "gapwatch.share" .)) -}}
  {{- end -}}
  {{- if and (has $before (list "" $cluster)) (not (deepEqual $old.models $new.models)) (le $is $was) -}}
    {{- fail (printf "The config's models have changed, so it needs `cluster: {revision: %d}`." (add1 $was)) -}}
  {{- end -}}
{{- end -}}
{{- end }}
