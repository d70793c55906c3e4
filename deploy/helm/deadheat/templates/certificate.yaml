{{- with (.Values.tls).issuer }}
{{- $name := include "deadheat.name" $ }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "deadheat.metadata" (list $ "") | nindent 2 }}
spec:
  secretName: {{ include "deadheat.tlsSecret" $ }}
  issuerRef: {{ toJson . }}
  commonName: {{ $name }}
  usages: [digital signature, server auth, client auth]
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  dnsNames:
    - {{ $name }}
    - {{ $name }}.{{ $.Release.Namespace }}.svc
    {{- range $workload := include "deadheat.workloads" $ | fromJsonArray }}
    {{- range until (int $workload.replicas) }}
    - {{ $workload.name }}-{{ . }}.{{ $.Release.Namespace }}.svc
    {{- end }}
    {{- end }}
    {{- /* For `kubectl port-forward`. */}}
    - localhost
    {{- range $.Values.tls.extraNames }}
    - {{ quote . }}
    {{- end }}
{{- end }}
