{{- /* Helm never upgrades a chart's crds/ folder, so the definitions are templates that outlive the release. */}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata "labels" (merge (dict "countersign.dev/keep" "true") (include "countersign.labels" $ | fromYaml)) }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false") }}
---
{{ toYaml $definition }}
{{- end }}
