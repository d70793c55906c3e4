{{/* Short enough for a StatefulSet's name, which has 52 characters at most, and fit to begin a Service's. */}}
{{- define "deadheat.name" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "deadheat" $name) }}{{ $name = printf "%s-deadheat" $name }}{{ end -}}
{{- if not (regexMatch "^[a-z]" $name) }}{{ $name = printf "dh-%s" $name }}{{ end -}}
{{- .Values.fullnameOverride | default (include "deadheat.slug" (list $name 30)) -}}
{{- end }}

{{/* Takes a text and a length. Where it has to change the text, a hash keeps the result apart from others. */}}
{{- define "deadheat.slug" -}}
{{- $text := first . -}}
{{- $length := last . | int -}}
{{- if and (regexMatch "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$" $text) (le (len $text) $length) -}}
{{- $text -}}
{{- else -}}
{{- regexReplaceAll "[^a-z0-9]" (lower $text) "-" | trunc (sub $length 7 | int) }}-{{ sha256sum $text | trunc 6 -}}
{{- end -}}
{{- end }}

{{- define "deadheat.selector" -}}
app.kubernetes.io/name: deadheat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "deadheat.labels" -}}
{{ include "deadheat.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the chart's context and the end of the object's name. */}}
{{- define "deadheat.metadata" -}}
{{- $ := first . -}}
name: {{ include "deadheat.name" $ }}{{ with last . }}-{{ . }}{{ end }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "deadheat.labels" $ | nindent 2 }}
{{- end }}

{{- define "deadheat.url" -}}
http{{ if include "deadheat.tlsSecret" . }}s{{ end }}://{{ include "deadheat.name" . }}.{{ .Release.Namespace }}.svc:7420
{{- end }}

{{- define "deadheat.tokenSecret" -}}
{{- .Values.token.secret | default (dict "name" (printf "%s-token" (include "deadheat.name" .)) "key" "token") | toJson -}}
{{- end }}
