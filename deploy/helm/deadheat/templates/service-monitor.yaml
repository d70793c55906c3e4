{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "deadheat.metadata" (list . "") | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  {{- /* A gateway's metrics are the whole cluster's. */}}
  selector:
    matchLabels:
      {{- include "deadheat.selector" . | nindent 6 }}
      app.kubernetes.io/component: gateway
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true
      authorization: { credentials: {{ with .Values.serviceMonitor.token }}{{ toJson . }}{{ else }}{{ include "deadheat.tokenSecret" . }}{{ end }} }
      {{- with $secret := include "deadheat.tlsSecret" . }}
      scheme: https
      tlsConfig:
        serverName: {{ include "deadheat.name" $ }}.{{ $.Release.Namespace }}.svc
        ca: {{ with $.Values.tls.ca }}{ configMap: {{ toJson . }} }{{ else }}{ secret: { name: {{ quote $secret }}, key: ca.crt } }{{ end }}
        {{- if and $.Values.tls.mutual (not $.Values.serviceMonitor.token) }}
        cert: { secret: { name: {{ quote $secret }}, key: tls.crt } }
        keySecret: { name: {{ quote $secret }}, key: tls.key }
        {{- end }}
      {{- end }}
      {{- /* The alerts tell clusters apart by job, and two namespaces may have releases of one name. */}}
      relabelings:
        - { action: replace, targetLabel: job, replacement: "{{ .Release.Namespace }}/{{ include "deadheat.name" . }}" }
{{- end }}
