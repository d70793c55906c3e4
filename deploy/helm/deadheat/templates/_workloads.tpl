{{/* One entry for each StatefulSet, as JSON. `part` ends its name. */}}
{{- define "deadheat.workloads" -}}
{{- $all := list -}}
{{- range $name, $backend := .Values.backends -}}
  {{- include "deadheat.checkBackend" (list $name $backend) -}}
  {{- $embedded := not (or $backend.url $backend.secret) -}}
  {{- range $kind := list "queue" "state" -}}
    {{- $settings := get $.Values (printf "%sService" $kind) -}}
    {{- $all = append $all (dict
      "part" (printf "%s-%s" $kind (include "deadheat.slug" (list $name 15)))
      "service" (printf "%s-service" $kind)
      "settings" $settings
      "replicas" (ternary 1 ($backend.replicas | default $settings.replicas) $embedded)
      "backend" $name
      "embedded" $embedded) -}}
  {{- end -}}
{{- end -}}
{{- range list (list "runner" "handler-runner" "handlerRunner") (list "sink" "db-sink" "dbSink") (list "gateway" "gateway" "gateway") -}}
  {{- $settings := get $.Values (last .) -}}
  {{- $all = append $all (dict "part" (first .) "service" (index . 1) "settings" $settings "replicas" $settings.replicas) -}}
{{- end -}}
{{- range $all }}{{ $_ := set . "name" (printf "%s-%s" (include "deadheat.name" $) .part) }}{{ end -}}
{{- toJson $all -}}
{{- end }}

{{/* The schema could say this too, but its message would repeat the URL. */}}
{{- define "deadheat.checkBackend" -}}
{{- $name := first . -}}
{{- $backend := last . -}}
{{- if regexMatch "(?i)://[^/@]*:.*@|password=" ($backend.url | default "") -}}
  {{- fail (printf "backends.%s.url holds a password, which would show in the pods' specs. Put the URL in a Secret, and give backends.%s.secret." $name $name) -}}
{{- else if and $backend.url $backend.secret -}}
  {{- fail (printf "backends.%s has both a url and a secret. Give one." $name) -}}
{{- else if and $backend.url (not (regexMatch "^(postgres|postgresql|etcds?)://" $backend.url)) -}}
  {{- fail (printf "backends.%s.url must begin with postgres://, etcd:// or etcds://. Leave it out for an embedded store." $name) -}}
{{- else if and (not (or $backend.url $backend.secret)) (gt ($backend.replicas | default 1 | int) 1) -}}
  {{- fail (printf "backends.%s is an embedded store, which one process owns. For replicas, give it a url or a secret." $name) -}}
{{- else if and (not (or $backend.url $backend.secret)) $backend.tlsSecret -}}
  {{- fail (printf "backends.%s has a tlsSecret and no store to use it with, so it would be an embedded store for good. Give it a url or a secret too." $name) -}}
{{- end -}}
{{- end }}

{{/* The rest take the chart's context and a workload. */}}

{{/* Refuses before anything has changed. Most often, the upgrade was given no values by mistake. */}}
{{- define "deadheat.checkSameStore" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $running := lookup "apps/v1" "StatefulSet" $.Release.Namespace $workload.name -}}
{{- if and $running (ne (empty $running.spec.volumeClaimTemplates) (not $workload.embedded)) -}}
  {{- $change := ternary "has a store of yours, and these values give it an embedded one" "is an embedded store, and these values give it a URL" $workload.embedded -}}
  {{- fail (printf "Backend %s %s. A backend keeps its store: give the values that it had, and add the new store under another name or in another release." $workload.backend $change) -}}
{{- end -}}
{{- end }}

{{- define "deadheat.workloadSelector" -}}
{{ include "deadheat.selector" (first .) }}
app.kubernetes.io/component: {{ (last .).service }}
deadheat/workload: {{ (last .).part }}
{{- end }}

{{/* Changes whenever the workload's pods do. Each node carries it as a label, by which the hooks tell old from new. */}}
{{- define "deadheat.templateHash" -}}
{{- include "deadheat.serviceTemplate" (list (first .) "" (last .)) | sha256sum | trunc 10 -}}
{{- end }}
