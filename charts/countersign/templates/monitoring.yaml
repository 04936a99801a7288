{{- define "countersign.monitoring" -}}
{{- $metadata := include "countersign.metadata" .root | fromYaml }}
{{- $_ := merge $metadata.labels .labels }}
{{- toYaml (set $metadata "name" .name) }}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "countersign.monitoring" (dict "root" . "name" "countersign" "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: countersign}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "countersign.monitoring" (dict "root" . "name" "countersign" "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}

{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "countersign.monitoring" (dict "root" . "name" "countersign-dashboard" "labels" .Values.grafanaDashboard.labels) | nindent 2 }}
data:
  countersign.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
