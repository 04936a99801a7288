{{- $operator := list (dict "kind" "ServiceAccount" "name" "countersign" "namespace" .Release.Namespace) -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "countersign.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}

{{- /* Everywhere, it reads, and writes only Events and its own kinds. confinement.yaml narrows every other write. */}}
{{- include "countersign.role" (dict "root" . "name" "countersign-operator") }}
rules:
  {{- include "countersign.readable" (dict "root" . "parts" (list "namespaced" "shared" "cluster") "verbs" "get, list, watch") }}
  - {nonResourceURLs: [/metrics], verbs: [get]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [countersign], verbs: [patch]}
  - {apiGroups: [countersign.dev], resources: [countersignpolicies], verbs: [get, list, watch]}
  - {apiGroups: [countersign.dev], resources: [investigations, remediationrequests], verbs: [get, list, watch, delete]}
  - {apiGroups: [countersign.dev], resources: [approvals, evidence, podtranscripts, transcripts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [countersign.dev], resources: [approvals/status, investigations/status, remediationrequests/status], verbs: [patch]}
  # Some clusters ask this of whoever sets an owner.
  - {apiGroups: [countersign.dev], resources: [investigations/finalizers, remediationrequests/finalizers], verbs: [update]}
{{- include "countersign.binding" (dict "root" . "name" "countersign-operator" "subjects" $operator) }}

{{- /* At home: the keys, the audit and the Lease. */}}
{{- include "countersign.role" (dict "root" . "name" "countersign-operator" "namespace" .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [countersign-keys], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [countersign], verbs: [get, update]}
{{- include "countersign.binding" (dict "root" . "name" "countersign-operator" "subjects" $operator "namespace" .Release.Namespace "kind" "Role") }}

{{- range $action, $rights := include "countersign.actions" . | fromYaml }}
{{- $settings := get $.Values.actions ($rights.partOf | default $action) }}
{{- if and $settings $settings.enabled $rights.rules }}
{{- $name := print "countersign-action-" (lower $action) }}
{{- include "countersign.role" (dict "root" $ "name" $name) }}
rules: {{- toYaml $rights.rules | nindent 2 }}
{{- range compact (list $rights.only) | default $settings.namespaces | default (list "") }}
{{- include "countersign.binding" (dict "root" $ "name" $name "subjects" $operator "namespace" .) }}
{{- end }}
{{- end }}
{{- end }}
