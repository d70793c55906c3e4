{{- $https := ternary "" ", appProtocol: https" (empty (include "deadheat.tlsSecret" .)) -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "deadheat.metadata" (list . "") | nindent 2 }}
    app.kubernetes.io/component: gateway
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "deadheat.selector" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  {{- /* Clients dial this host at the gRPC port that the gateway says it has, so the two must be the same. */}}
  ports:
    - { name: http, port: 7420, targetPort: http{{ $https }} }
    - { name: grpc, port: 7421, targetPort: grpc }
---
{{- /* A StatefulSet needs a headless Service to belong to. */}}
apiVersion: v1
kind: Service
metadata: {{- include "deadheat.metadata" (list . "pods") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "deadheat.selector" . | nindent 4 }}
  ports:
    - { name: grpc, port: 7421, targetPort: grpc }
{{- /*
Hedging picks between replicas, so each has an address of its own. A pod's headless name would do until it restarts:
then DNS caches give its old IP, and its twin may be restarted before anyone has found it. A Service's IP stays.
*/}}
{{- range $workload := include "deadheat.workloads" . | fromJsonArray }}
{{- range until (int $workload.replicas) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "deadheat.metadata" (list $ (printf "%s-%d" $workload.part .)) | nindent 2 }}
spec:
  {{- /* A node is called from the moment that it joins, which is before a probe has seen it ready. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "deadheat.selector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ $workload.name }}-{{ . }}
  ports:
    {{- if eq $workload.service "gateway" }}
    - { name: http, port: 7420, targetPort: http{{ $https }} }
    {{- end }}
    - { name: grpc, port: 7421, targetPort: grpc }
{{- end }}
{{- end }}
