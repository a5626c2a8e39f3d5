{{- /* _crds links to deploy/crds. Helm's own crds directory would never be upgraded. */ -}}
{{- if and .Values.crds.install (not .Values.shadow) }}
{{- range $path, $_ := .Files.Glob "_crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $existing }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or $ours (not $existing) }}
{{- /* Deleting a CRD would delete every pool. */}}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
