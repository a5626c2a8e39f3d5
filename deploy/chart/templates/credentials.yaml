{{- /*
A Secret for each role, since RBAC cannot grant one key of a Secret. A service that is off has
one too, so that turning it on does not restart NATS.
*/ -}}
{{- $roles := append (include "joiner.services" . | splitList " ") "reader" }}
{{- if eq .Values.nats.auth.method "password" }}
{{- range $role := empty .Values.nats.url | ternary (append $roles "route") $roles }}
{{- if not (hasKey $.Values.nats.auth.existingSecrets $role) }}
{{- $name := include "joiner.secret" (list $ $role) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "joiner.selector" "nats" | nindent 4 }}
data:
  password: {{ lookup "v1" "Secret" $.Release.Namespace $name | dig "data" "password" (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
{{- end }}
{{- end }}
