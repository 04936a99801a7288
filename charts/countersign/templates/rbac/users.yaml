{{- include "countersign.role" (dict "root" . "name" "countersign-agent") }}
rules:
  {{- include "countersign.readable" (dict "root" . "parts" (list "namespaced" "shared" "cluster") "verbs" "investigate") }}
  - {nonResourceURLs: [/metrics], verbs: [investigate]}
  {{- include "countersign.discovery" . }}
  - {apiGroups: [countersign.dev], resources: [investigations, remediationrequests], verbs: [create, patch, get, list, watch]}
  - {apiGroups: [countersign.dev], resources: [approvals, evidence], verbs: [get, list, watch]}
{{- include "countersign.binding" (dict "root" . "name" "countersign-agent" "subjects" .Values.subjects.agents) }}

{{- include "countersign.role" (dict "root" . "name" "countersign-agent-cluster") }}
rules:
  {{- include "countersign.readable" (dict "root" . "parts" (list "shared") "verbs" "investigate") }}
  {{- include "countersign.discovery" . }}

{{- range $approver := list
  (dict "name" "countersign-approver" "onNode" false "subjects" .Values.subjects.approvers)
  (dict "name" "countersign-node-approver" "onNode" true "subjects" .Values.subjects.nodeApprovers)
}}
{{- include "countersign.role" (dict "root" $ "name" $approver.name) }}
rules:
  {{- range $action, $rights := include "countersign.actions" $ | fromYaml }}
  {{- if and (dig $action "enabled" false $.Values.actions) (eq ($rights.onNode | default false) $approver.onNode) }}
  - {apiGroups: [countersign.dev], resources: [remediationrequests/{{ lower $action }}], verbs: [approve]}
  {{- end }}
  {{- end }}
  - {apiGroups: [countersign.dev], resources: [approvals, {{ ternary "transcripts" "podtranscripts" $approver.onNode }}], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [countersign.dev], resources: [countersignpolicies, evidence, investigations, remediationrequests], verbs: [get, list, watch]}
  {{- include "countersign.discovery" $ }}
{{- include "countersign.binding" (dict "root" $ "name" $approver.name "subjects" $approver.subjects) }}
{{- end }}

{{- /* Reaches the Approvals of a namespace and none of its Transcripts. It lets nobody sign by itself. */}}
{{- include "countersign.role" (dict "root" . "name" "countersign-inbox") }}
rules:
  - {apiGroups: [countersign.dev], resources: [approvals], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [countersign.dev], resources: [remediationrequests], verbs: [get, list, watch]}

{{- include "countersign.role" (dict "root" . "name" "countersign-auditor") }}
  annotations:
    kubernetes.io/description: Reads ConfigMaps, which hold the audit. Bind it with a RoleBinding in {{ .Release.Namespace }}, not cluster-wide.
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  {{- include "countersign.discovery" . }}
{{- include "countersign.binding" (dict "root" . "name" "countersign-auditor" "subjects" .Values.subjects.auditors "namespace" .Release.Namespace) }}

{{- /* What a RoleBinding cannot grant to an auditor, or to an approver of some namespaces. */}}
{{- include "countersign.role" (dict "root" . "name" "countersign-discovery") }}
rules:
  {{- include "countersign.discovery" . }}
{{- include "countersign.binding" (dict "root" . "name" "countersign-discovery" "subjects" .Values.subjects.auditors) }}
