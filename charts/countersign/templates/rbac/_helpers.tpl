{{/* The start of a ClusterRole, or of a Role if there is a namespace. Takes: root, name, namespace. */}}
{{- define "countersign.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}Role
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "countersign.labels" .root | nindent 4 }}
{{- end }}

{{/*
Binds the role `name`, in a namespace or everywhere. Takes: root, name, subjects, namespace, kind.
The colon keeps it from colliding with a binding that an administrator names after the role.
*/}}
{{- define "countersign.binding" }}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: countersign:{{ trimPrefix "countersign-" .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "countersign.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind | default "ClusterRole" }}, name: {{ .name }}}
subjects: {{- toYaml .subjects | nindent 2 }}
{{- end }}
{{- end }}

{{/* Rules for parts of files/readable.yaml. Takes: root, parts, verbs. */}}
{{- define "countersign.readable" }}
{{- $readable := .root.Files.Get "files/readable.yaml" | fromYaml }}
{{- range $part := .parts }}
{{- range $group, $resources := get $readable $part }}
  - {apiGroups: [{{ quote $group }}], resources: [{{ join ", " $resources }}], verbs: [{{ $.verbs }}]}
{{- end }}
{{- end }}
{{- if has "namespaced" .parts }}
{{- range .root.Values.rbac.customResources }}
  - {apiGroups: [{{ quote .group }}], resources: {{ toJson .resources }}, verbs: [{{ $.verbs }}]}
{{- end }}
{{- end }}
{{- if and .root.Values.rbac.investigateSecrets (has "namespaced" .parts) }}
  - {apiGroups: [""], resources: [secrets], verbs: [{{ .verbs }}]}
{{- end }}
{{- end }}

{{/* Rules that let the plugin tell which cluster this is and where the operator runs. */}}
{{- define "countersign.discovery" }}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: ["countersign:operator"], verbs: [get]}
{{- end }}
