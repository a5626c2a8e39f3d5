{{/*
A cluster has one Joiner, so names do not carry the release's. Nor do pods carry the chart's
version, or every upgrade would replace them all.
*/}}

{{- define "joiner.services" -}}
watcher scheduler launcher steward metrics console
{{- end }}

{{/* Not empty if a service runs. Takes (list $ SERVICE). */}}
{{- define "joiner.runs" -}}
{{- $values := (index . 0).Values -}}
{{- $name := index . 1 -}}
{{- if and (get $values $name).enabled (not (and $values.shadow (eq $name "steward"))) }}true{{ end -}}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "joiner.selector" -}}
app.kubernetes.io/name: joiner
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "joiner.metadata" -}}
name: joiner-{{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "joiner.selector" (index . 1) | nindent 2 }}
{{- end }}

{{/* The Secret of a role's credential. Takes (list $ ROLE). */}}
{{- define "joiner.secret" -}}
{{- $role := index . 1 -}}
{{- get (index . 0).Values.nats.auth.existingSecrets $role | default (printf "joiner-nats-%s" $role) -}}
{{- end }}

{{/* The variable from which NATS reads a role's password. Takes (list $ ROLE). */}}
{{- define "joiner.passwordVariable" -}}
{{- printf "JOINER_%s_%s" (index . 0).Values.cluster (index . 1) | upper | replace "-" "_" -}}
{{- end }}

{{- define "joiner.natsURL" -}}
{{- .Values.nats.url | default (printf "nats://joiner-nats.%s.svc:4222" .Release.Namespace) -}}
{{- end }}

{{- define "joiner.natsPods" -}}
{{- range $i := until (int .Values.nats.replicas) }}{{ if $i }} {{ end }}joiner-nats-{{ $i }}{{ end -}}
{{- end }}

{{/* What all pod specs share. Takes (list $ COMPONENT). */}}
{{- define "joiner.pod" -}}
{{- $values := (index . 0).Values -}}
{{- $component := index . 1 -}}
serviceAccountName: joiner-{{ $component }}
automountServiceAccountToken: {{ has $component (list "watcher" "steward" "release-nodes") }}
{{- /* Their variables would start with JOINER_, as the flags' do. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: {{ $values.priorityClassName | quote }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") $values.nodeSelector) }}
tolerations: {{ toJson $values.tolerations }}
affinity:
  {{- /* Joiner must not need a node that only Joiner can replace. */}}
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "joiner.selector" $component | nindent 8 }}
  {{- end }}
{{- end }}

{{- define "joiner.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
