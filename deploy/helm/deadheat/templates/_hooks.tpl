{{/* The modules' files, as a ConfigMap's data. No module's name has a dot. */}}
{{- define "deadheat.moduleFiles" -}}
{{- $files := dict -}}
{{- range $name, $module := .Values.modules -}}
  {{- $main := printf "%s.ts" $name -}}
  {{- if hasKey ($module.files | default dict) $main -}}
    {{- fail (printf "modules.%s.files has %s, which is the name that its source gets. Rename one." $name $main) -}}
  {{- end -}}
  {{- if regexMatch `^[\w./-]+\.[cm]?[jt]s$` ($module.source | default "") -}}
    {{- fail (printf "modules.%s.source is a file's name, and must be the code itself. Pass --set-file modules.%s.source=%s." $name $name $module.source) -}}
  {{- end -}}
  {{- with $module.source }}{{ $_ := set $files (printf "%s.%s" $name $main) . }}{{ end -}}
  {{- range $file, $text := $module.files }}{{ $_ := set $files (printf "%s.%s" $name $file) $text }}{{ end -}}
{{- end -}}
{{- toJson $files -}}
{{- end }}

{{/* Named after its content, so that no kubelet's cache can give a hook another revision's code. */}}
{{- define "deadheat.modulesPart" -}}
modules-{{ include "deadheat.moduleFiles" . | sha256sum | trunc 10 }}
{{- end }}

{{/* What the hooks are told of this revision: the Revision of packages/cli/helm/revision.ts. */}}
{{- define "deadheat.revision" -}}
{{- $workloads := list -}}
{{- range include "deadheat.workloads" . | fromJsonArray -}}
  {{- $workloads = append $workloads (dict "name" .name "replicas" .replicas "template" (include "deadheat.templateHash" (list $ .))) -}}
{{- end -}}
{{- $modules := list -}}
{{- range $name, $module := .Values.modules -}}
  {{- $modules = append $modules (dict "name" $name "path" ($module.path | default (printf "/modules/%s/%s.ts" $name $name))) -}}
{{- end -}}
{{- dict "workloads" $workloads "modules" $modules "renamed" .Values.renamed "dropped" .Values.dropped "waitSeconds" .Values.hooks.waitSeconds | toJson -}}
{{- end }}

{{/* The rest take the chart's context and the hook's task. */}}

{{- define "deadheat.hookLabels" -}}
{{- $ := first . -}}
{{- merge (dict "app.kubernetes.io/component" (last .)) (include "deadheat.selector" $ | fromYaml) $.Values.podLabels | toJson -}}
{{- end }}

{{- define "deadheat.hookPod" -}}
{{- $ := first . -}}
{{- $files := ternary (dict) (include "deadheat.moduleFiles" $ | fromJson) (eq (last .) "test") -}}
{{- include "deadheat.pod" (list $ $.Values.hooks) }}
restartPolicy: Never
containers:
  - name: deadheat
    {{- include "deadheat.container" (list $ $.Values.hooks) | nindent 4 }}
    args: [helm-hook, {{ last . }}]
    env:
      - name: DEADHEAT_URL
        value: {{ include "deadheat.url" $ }}
      - name: DEADHEAT_REVISION
        value: {{ include "deadheat.revision" $ | replace "$" "$$" | quote }}
      {{- include "deadheat.env" (list $ $.Values.gateway) | nindent 6 }}
    {{- with $.Values.envFrom }}
    envFrom: {{ toJson . }}
    {{- end }}
    volumeMounts:
      {{- include "deadheat.volumeMounts" (list $ dict) | nindent 6 }}
      {{- if $files }}
      - { name: modules, mountPath: /modules, readOnly: true }
      {{- end }}
volumes:
  {{- include "deadheat.volumes" (list $ dict) | nindent 2 }}
  {{- if $files }}
  - name: modules
    configMap:
      name: {{ include "deadheat.name" $ }}-{{ include "deadheat.modulesPart" $ }}
      items:
        {{- range keys $files | sortAlpha }}
        - { key: {{ quote . }}, path: {{ regexSplit "[.]" . 2 | join "/" | quote }} }
        {{- end }}
  {{- end }}
{{- end }}
