{{/* The Secret with the services' certificate, or nothing if TLS is off. */}}
{{- define "deadheat.tlsSecret" -}}
{{- with .Values.tls -}}
  {{- if and .secret .extraNames (not .issuer) -}}
    {{- fail "tls.extraNames is for the certificate that tls.issuer makes. With tls.secret, put the names in your own certificate." -}}
  {{- else if or .secret .issuer -}}
    {{- .secret | default (printf "%s-tls" (include "deadheat.name" $)) -}}
  {{- else if or .mutual .ca .extraNames -}}
    {{- fail "The values under tls need a certificate. Give tls.secret or tls.issuer." -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "deadheat.tlsEnv" -}}
{{- if include "deadheat.tlsSecret" . -}}
- { name: DEADHEAT_TLS_CERT, value: /tls/own/tls.crt }
- { name: DEADHEAT_TLS_KEY, value: /tls/own/tls.key }
- { name: DEADHEAT_TLS_CA, value: /tls/{{ if .Values.tls.ca }}trust{{ else }}own{{ end }}/ca.crt }
- { name: DEADHEAT_TLS_MUTUAL, value: {{ .Values.tls.mutual | default false | quote }} }
{{- end -}}
{{- end }}

{{/*
A pod's volumes of certificates, by their folders, as JSON. Takes the chart's context and a workload, or an empty one
for a hook. Each is mounted whole, since the kubelet never renews a file that is mounted by its subPath.
*/}}
{{- define "deadheat.tlsVolumes" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $secrets := dict "/tls/own" (include "deadheat.tlsSecret" $) -}}
{{- with $workload.backend }}{{ $_ := set $secrets "/tls/store" (get $.Values.backends .).tlsSecret }}{{ end -}}
{{- if eq ($workload.service | default "") "db-sink" -}}
  {{- range $name, $database := $.Values.databases }}{{ $_ := set $secrets (printf "/tls/databases/%s" $name) $database.tlsSecret }}{{ end -}}
{{- end -}}
{{- $volumes := dict -}}
{{- range $folder, $secret := $secrets -}}
  {{- with $secret }}{{ $_ := set $volumes $folder (dict "secret" (dict "secretName" .)) }}{{ end -}}
{{- end -}}
{{- with ($.Values.tls).ca -}}
  {{- $_ := set $volumes "/tls/trust" (dict "configMap" (dict "name" .name "items" (list (dict "key" .key "path" "ca.crt")))) -}}
{{- end -}}
{{- range $folder, $volume := $volumes }}{{ $_ := set $volume "name" (include "deadheat.slug" (list (trimPrefix "/" $folder) 63)) }}{{ end -}}
{{- toJson $volumes -}}
{{- end }}
