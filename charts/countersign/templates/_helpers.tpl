{{- define "countersign.selector" -}}
app.kubernetes.io/name: countersign
app.kubernetes.io/component: operator
{{- end }}

{{- define "countersign.labels" -}}
{{- $ours := dict "app.kubernetes.io/name" "countersign" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/version" .Chart.AppVersion }}
{{- toYaml (merge $ours .Values.commonLabels) }}
{{- end }}

{{/* The name, namespace and labels of the operator's own objects. */}}
{{- define "countersign.metadata" -}}
name: countersign
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "countersign.labels" . | nindent 2 }}
{{- end }}

{{- define "countersign.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else if kindIs "float64" .tag }}{{ .repository }}:{{ int64 .tag }}
{{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end }}
{{- end }}
{{- end }}
