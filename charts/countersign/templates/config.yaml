{{- if eq .Values.debug.namespace .Release.Namespace }}
{{- fail "debug.namespace admits privileged pods, so it cannot be the operator's namespace; choose another" }}
{{- end }}
{{- if or (has .Release.Namespace .Values.clusterNamespaces) (has .Values.debug.namespace .Values.clusterNamespaces) }}
{{- fail "agents write in clusterNamespaces; take the operator's namespace and debug.namespace out of that list" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "countersign.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "countersign.config" . | nindent 4 }}
