{{- /* It runs after the delete, when the steward has lost the right to put a finalizer back. Takes a weight. */ -}}
{{- define "joiner.afterUninstall" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if and .Values.releaseNodes.enabled (not .Values.shadow) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "joiner.metadata" (list $ "release-nodes") | nindent 2 }}
  {{- include "joiner.afterUninstall" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: joiner-release-nodes
  {{- include "joiner.afterUninstall" 0 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: joiner-release-nodes
  {{- include "joiner.afterUninstall" 1 | nindent 2 }}
{{ include "joiner.binding" (list $ "release-nodes") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "joiner.metadata" (list $ "release-nodes") | nindent 2 }}
  {{- include "joiner.afterUninstall" 2 | nindent 2 }}
spec:
  template:
    metadata:
      labels:
        {{- include "joiner.selector" "release-nodes" | nindent 8 }}
    spec:
      {{- include "joiner.pod" (list $ "release-nodes") | nindent 6 }}
      restartPolicy: Never
      initContainers:
        - name: shell
          image: {{ quote .Values.releaseNodes.busyboxImage }}
          command: [cp, /bin/busybox, /scratch/sh]
          {{- include "joiner.restricted" . | nindent 10 }}
          volumeMounts: [{name: scratch, mountPath: /scratch}]
      containers:
        - name: kubectl
          image: {{ quote .Values.releaseNodes.kubectlImage }}
          command: [/scratch/sh, -c, {{ .Files.Get "files/release-nodes.sh" | quote }}]
          env: [{name: HOME, value: /scratch}]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          {{- include "joiner.restricted" . | nindent 10 }}
          volumeMounts: [{name: scratch, mountPath: /scratch}]
      volumes: [{name: scratch, emptyDir: {}}]
{{- end }}
