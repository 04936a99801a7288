{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "countersign.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "countersign.selector" . | nindent 6 }}
  {{- with .Values.networkPolicy }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: webhook, protocol: TCP}]
      {{- with .webhookFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: metrics, protocol: TCP}]
      {{- with .metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with .egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
{{- end }}
