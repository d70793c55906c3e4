{{/* A service's pod template. Takes the chart's context, the template's own hash and a workload. */}}
{{- define "deadheat.serviceTemplate" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $selector := include "deadheat.workloadSelector" (list $ $workload) | fromYaml -}}
{{- $isGateway := eq $workload.service "gateway" -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty (include "deadheat.tlsSecret" $)) -}}
metadata:
  labels: {{ merge (dict) $selector $.Values.podLabels | toJson }}
  {{- with $.Values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "deadheat.pod" (list $ $workload.settings) | nindent 2 }}
  terminationGracePeriodSeconds: {{ int $.Values.terminationGracePeriodSeconds }}
  topologySpreadConstraints:
    {{- range $key, $strictness := dict "kubernetes.io/hostname" $.Values.spread.nodes "topology.kubernetes.io/zone" $.Values.spread.zones }}
    - topologyKey: {{ $key }}
      maxSkew: 1
      whenUnsatisfiable: {{ $strictness }}
      nodeTaintsPolicy: Honor
      labelSelector: { matchLabels: {{ toJson $selector }} }
    {{- end }}
  {{- /* A pod that `kubectl scale` adds has no Service. It would join, be taken for dead and join again, without end. */}}
  initContainers:
    - name: own-address
      {{- include "deadheat.container" (list $ $workload.settings) | nindent 6 }}
      command: [node, --eval]
      args:
        - |
          const look = () => dns.promises.lookup(process.argv[1]).catch(({ message }) => {
            console.error(`${message}. Each replica needs its own Service: set replicas in the chart's values.`);
            setTimeout(look, 2000);
          });
          process.on('SIGTERM', () => process.exit());
          look();
        - $(POD_NAME).{{ $.Release.Namespace }}.svc
      env:
        - name: POD_NAME
          valueFrom: { fieldRef: { fieldPath: metadata.name } }
  containers:
    - name: deadheat
      {{- include "deadheat.container" (list $ $workload.settings) | nindent 6 }}
      args:
        - serve
        - {{ $workload.service }}
        - --id=$(POD_NAME)
        - "--host={{ $.Values.listenAddress }}"
        - --advertise=$(POD_NAME).{{ $.Release.Namespace }}.svc
        {{- if $isGateway }}
        - --port=7420
        - --grpc-port=7421
        {{- else }}
        - --port=7421
        {{- end }}
        - --metrics-port=7422
        - --label=machine=$(NODE_NAME)
        - --label=zone=$(NODE_ZONE)
        - --label=workload={{ $workload.name }}
        - --label=template={{ index . 1 }}
        {{- range $name, $value := $workload.settings.labels }}
        - {{ printf "--label=%s=%s" $name $value | replace "$" "$$" | quote }}
        {{- end }}
      env:
        - name: POD_NAME
          valueFrom: { fieldRef: { fieldPath: metadata.name } }
        - name: NODE_NAME
          valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
        {{- /* Kubernetes copies it from the node since 1.35. Before that it is empty. */}}
        - name: NODE_ZONE
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['topology.kubernetes.io/zone']" } }
        - name: DEADHEAT_EXTRA_TOKEN
          valueFrom: { secretKeyRef: { name: {{ (include "deadheat.tokenSecret" $ | fromJson).name | quote }}, key: extra-token, optional: true } }
        {{- $ownOptions := false }}
        {{- range concat $.Values.env ($workload.settings.env | default list) }}{{ if eq .name "NODE_OPTIONS" }}{{ $ownOptions = true }}{{ end }}{{ end }}
        {{- if and $.Values.nodeOptions (not $ownOptions) }}
        - { name: NODE_OPTIONS, value: {{ quote $.Values.nodeOptions }} }
        {{- end }}
        {{- include "deadheat.clusterEnv" (list $ $workload) | nindent 8 }}
        {{- include "deadheat.env" (list $ $workload.settings) | nindent 8 }}
      {{- with $.Values.envFrom }}
      envFrom: {{ toJson . }}
      {{- end }}
      ports:
        {{- if $isGateway }}
        - { name: http, containerPort: 7420 }
        {{- end }}
        - { name: grpc, containerPort: 7421 }
        - { name: health, containerPort: 7422 }
      {{- /* A service opens its ports once its store and the root have answered, which may take a while. */}}
      startupProbe:
        httpGet: { path: /healthz, port: health, scheme: {{ $scheme }} }
        periodSeconds: 1
        failureThreshold: 300
      readinessProbe:
        httpGet: { path: /readyz, port: health, scheme: {{ $scheme }} }
        {{- /* It works meanwhile. Drains ignore minReadySeconds, and so do many releases' parallel StatefulSets. */}}
        initialDelaySeconds: {{ if or $isGateway $workload.embedded }}0{{ else }}{{ int $.Values.warmUpSeconds }}{{ end }}
        periodSeconds: 2
        timeoutSeconds: 2
      {{- /* It asks nothing of the store, whose outage a restart would not mend. */}}
      livenessProbe:
        httpGet: { path: /healthz, port: health, scheme: {{ $scheme }} }
        periodSeconds: 10
        timeoutSeconds: 5
      {{- if $isGateway }}
      {{- /* Callers are still sent here until every proxy has heard that the pod is going. */}}
      lifecycle:
        preStop: { exec: { command: [sleep, "5"] } }
      {{- end }}
      volumeMounts:
        {{- include "deadheat.volumeMounts" (list $ $workload) | nindent 8 }}
        {{- if $workload.embedded }}
        - { name: data, mountPath: /data }
        {{- end }}
  volumes: {{- include "deadheat.volumes" (list $ $workload) | nindent 4 }}
{{- end }}

{{/* Where a workload's root, store and databases are. The kubelet joins each name to its URL from the Secret. */}}
{{- define "deadheat.clusterEnv" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $roots := list -}}
{{- range $root := include "deadheat.workloads" $ | fromJsonArray -}}
  {{- if eq $root.part "state-default" -}}
    {{- range until (int $root.replicas) -}}
      {{- $roots = append $roots (printf "%s-%d.%s.svc:7421" $root.name . $.Release.Namespace) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
- name: DEADHEAT_ROOT
  value: {{ join "," $roots | quote }}
{{- if and $.Values.clusterId (eq $workload.part "state-default") }}
- name: DEADHEAT_CLUSTER_ID
  value: {{ quote $.Values.clusterId }}
{{- end }}
{{- with $workload.backend }}
{{- $backend := get $.Values.backends . }}
{{- $url := $backend.url | default "embedded:/data/store" | replace "$" "$$" }}
{{- with $backend.secret }}
{{- $url = "$(DEADHEAT_STORE_URL)" }}
- name: DEADHEAT_STORE_URL
  valueFrom: { secretKeyRef: {{ toJson . }} }
{{- end }}
- name: DEADHEAT_STORE
  value: {{ printf "%s=%s" . $url | quote }}
{{- end }}
{{- if and (eq $workload.service "db-sink") $.Values.databases }}
{{- $lines := list }}
{{- range $name, $database := $.Values.databases }}
{{- $variable := printf "DEADHEAT_DATABASES_%d" (len $lines) }}
{{- $lines = append $lines (printf "%s=$(%s)" $name $variable) }}
- name: {{ $variable }}
  valueFrom: { secretKeyRef: {{ toJson $database.secret }} }
{{- end }}
- name: DEADHEAT_DATABASES
  value: {{ join "\n" $lines | quote }}
{{- end }}
{{- end }}
