{{/* The operator's configuration file, which operator/src/config.rs reads. */}}
{{- define "countersign.config" -}}
{{- $passed := list
  "acceptedFindings"
  "actions"
  "audit"
  "clocks"
  "clusterNamespaces"
  "debug"
  "keys"
  "limits"
  "logLevel"
  "notice"
  "ports"
  "redaction"
  "retention"
  "signers"
}}
{{- $notify := pick .Values.notify "url" "format" }}
{{- if .Values.notify.urlSecret.name }}{{ $_ := set $notify "urlFile" "/etc/countersign/notify-url" }}{{ end }}
{{- if .Values.privateCA.configMap }}{{ $_ := set $notify "caFile" "/etc/countersign/ca.crt" }}{{ end }}
{{- $config := dict "name" "countersign" "namespace" .Release.Namespace "notify" $notify }}
{{- range list "customResources" "investigateSecrets" }}{{ $_ := set $config . (get $.Values.rbac .) }}{{ end }}
{{- if .Values.prometheus.url }}
{{- $prometheus := merge (pick .Values.prometheus "url" "labels") (pick $notify "caFile") }}
{{- if .Values.prometheus.tokenSecret.name }}{{ $_ := set $prometheus "tokenFile" "/etc/countersign/prometheus-token" }}{{ end }}
{{- $_ := set $config "prometheus" $prometheus }}
{{- end }}
{{- range $passed }}{{ $_ := set $config . (get $.Values .) }}{{ end }}
{{- toYaml $config }}
{{- end }}
