{{- /* Both are kept: people put their own objects there, and a terminating namespace would block a reinstall. */}}
{{- if and .Values.createNamespaces (has "countersign-agents" .Values.clusterNamespaces) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: countersign-agents
  labels: {{- include "countersign.labels" . | nindent 4 }}
    countersign.dev/keep: "true"
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
{{- if and .Values.createNamespaces (or .Values.actions.nodeDebug.enabled .Values.actions.exec.enabled) }}
{{- $level := ternary "privileged" "restricted" .Values.actions.nodeDebug.enabled }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.debug.namespace | quote }}
  labels: {{- include "countersign.labels" . | nindent 4 }}
    countersign.dev/keep: "true"
    pod-security.kubernetes.io/enforce: {{ $level }}
    pod-security.kubernetes.io/audit: {{ $level }}
    pod-security.kubernetes.io/warn: {{ $level }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
{{- if .Values.actions.nodeDebug.enabled }}
---
# A node under pressure admits only critical pods, and GKE allows those only where a quota names their class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: countersign
  namespace: {{ .Values.debug.namespace | quote }}
  labels: {{- include "countersign.labels" . | nindent 4 }}
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
{{- end }}
