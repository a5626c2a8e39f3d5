{{- if .Values.podDisruptionBudgets.enabled }}
{{- range $name := append (include "joiner.services" . | splitList " ") "nats" }}
{{- if or (and (eq $name "nats") (not $.Values.nats.url)) (and (ne $name "nats") (include "joiner.runs" (list $ $name))) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "joiner.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if ne $name "nats" }}
  {{- /* No service is ready while NATS is down, and that must not stop a node from draining. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "joiner.selector" $name | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
