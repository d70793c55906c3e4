{{/* What the services' pods and the hooks' have in common. Each takes the chart's context and a service's settings. */}}

{{- define "deadheat.pod" -}}
{{- $ := first . -}}
serviceAccountName: {{ include "deadheat.name" $ }}
automountServiceAccountToken: false
{{- /* They would add variables such as DEADHEAT_PORT. */}}
enableServiceLinks: false
securityContext: {{ toJson $.Values.podSecurityContext }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with $.Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- $settings := last . }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $settings $field | default (get $.Values $field) }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "deadheat.container" -}}
{{- $ := first . -}}
{{- $image := $.Values.image -}}
image: "{{ $image.repository }}{{ with $image.digest }}@{{ . }}{{ else }}:{{ $image.tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
securityContext: {{ toJson $.Values.securityContext }}
resources: {{ toJson (last .).resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "deadheat.env" -}}
{{- $ := first . -}}
{{- $own := (last .).env | default list -}}
- name: DEADHEAT_TOKEN
  valueFrom: { secretKeyRef: {{ include "deadheat.tokenSecret" $ }} }
{{- include "deadheat.tlsEnv" $ | nindent 0 }}
- name: DEADHEAT_LOG_LEVEL
  value: {{ $.Values.logLevel }}
{{- with $.Values.tracing.otlpEndpoint }}
- name: OTEL_EXPORTER_OTLP_ENDPOINT
  value: {{ quote . }}
{{- end }}
{{- /* The API server refuses a name that comes twice. */}}
{{- $overridden := dict }}
{{- range $own }}{{ $_ := set $overridden .name true }}{{ end }}
{{- range $.Values.env }}
{{- if not (hasKey $overridden .name) }}
- {{ toJson . }}
{{- end }}
{{- end }}
{{- range $own }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* These take the chart's context and a workload, or an empty one for a hook. Code is loaded through /tmp. */}}

{{- define "deadheat.volumeMounts" -}}
- { name: tmp, mountPath: /tmp }
{{- range $folder, $volume := include "deadheat.tlsVolumes" . | fromJson }}
- { name: {{ $volume.name }}, mountPath: {{ $folder }}, readOnly: true }
{{- end }}
{{- range (first .).Values.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "deadheat.volumes" -}}
- { name: tmp, emptyDir: {} }
{{- range include "deadheat.tlsVolumes" . | fromJson }}
- {{ toJson . }}
{{- end }}
{{- range (first .).Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
