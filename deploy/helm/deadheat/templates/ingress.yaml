{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "Give ingress.host, the name that the Ingress answers to." .host }}
{{- if not (or .tlsSecret .insecure) }}
{{- fail "Requests through the Ingress carry the token. Give ingress.tlsSecret, or ingress.insecure=true if TLS is set up in another way." }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "deadheat.metadata" (list $ "") | nindent 2 }}
  {{- $own := ternary (dict) (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") (empty (include "deadheat.tlsSecret" $)) }}
  {{- with merge (dict) .annotations $own }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - { hosts: [{{ quote $host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "deadheat.name" $ }}, port: { name: http } }
{{- end }}
{{- end }}
