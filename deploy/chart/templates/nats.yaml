{{- $nats := .Values.nats }}
{{- if not $nats.url -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "joiner.metadata" (list $ "nats") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  {{- include "joiner.metadata" (list $ "nats") | nindent 2 }}
spec:
  selector:
    {{- include "joiner.selector" "nats" | nindent 4 }}
  ports:
    - {name: client, port: 4222}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "joiner.metadata" (list $ "nats-routes") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* No server is ready until it has found the others. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "joiner.selector" "nats" | nindent 4 }}
  ports:
    - {name: route, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "joiner.metadata" (list $ "nats") | nindent 2 }}
spec:
  replicas: {{ int $nats.replicas }}
  serviceName: joiner-nats-routes
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "joiner.selector" "nats" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "joiner.selector" "nats" | nindent 8 }}
      annotations:
        joiner.sh/config-checksum: {{ include (print .Template.BasePath "/nats-config.yaml") . | sha256sum | quote }}
    spec:
      {{- include "joiner.pod" (list $ "nats") | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ quote $nats.image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [--config, /etc/nats/nats.conf]
          {{- /* NATS parses a variable as config, so each is given again in quotes. */}}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range $role := concat (include "joiner.services" . | splitList " ") (list "reader" "route") }}
            - name: PASSWORD_{{ upper $role }}
              valueFrom: {secretKeyRef: {name: {{ include "joiner.secret" (list $ $role) | quote }}, key: password}}
            - name: {{ include "joiner.passwordVariable" (list $ $role) }}
              value: "'$(PASSWORD_{{ upper $role }})'"
            {{- end }}
            {{- range $i, $pod := include "joiner.natsPods" . | splitList " " }}
            - name: ROUTE_{{ $i }}
              value: "'nats://route:$(PASSWORD_ROUTE)@{{ $pod }}.joiner-nats-routes.{{ $.Release.Namespace }}.svc:6222'"
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          {{- /* It waits for the streams to catch up, so a rolling update never has two servers behind. */}}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            periodSeconds: 30
            timeoutSeconds: 5
          resources: {{ toJson $nats.resources }}
          {{- include "joiner.restricted" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: joiner-nats}
              {{- with $nats.tls.serverSecret }}
              - configMap:
                  name: joiner
                  items: [{key: ca.crt, path: ca.crt}]
              - secret:
                  name: {{ quote . }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- end }}
        {{- if not $nats.storage.volumes }}
        - name: data
          emptyDir: {}
        {{- end }}
  {{- if $nats.storage.volumes }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $nats.storage.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $nats.storage.size }}}
  {{- end }}
{{- end }}
