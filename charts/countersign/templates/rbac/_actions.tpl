{{/*
The rights that each action brings when it is enabled.

  onNode   signed by countersign-node-approver, not countersign-approver
  rules    granted in actions.<name>.namespaces, or everywhere if that is empty
  only     grants the rules in this one namespace instead
  partOf   a second role of this action, and no action itself

RBAC lets the operator lend only a right that it holds itself, so it needs neither `escalate` nor `bind`.
*/}}
{{- define "countersign.actions" -}}
{{- $lend := "{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create, delete]}" }}
{{- $groups := dict "DaemonSet" "apps" "Deployment" "apps" "ReplicaSet" "apps" "StatefulSet" "apps" "Job" "batch" -}}
rollback: &changesTemplate
  rules:
    - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [patch]}
    # A StatefulSet never replaces its broken pod by itself.
    - {apiGroups: [""], resources: [pods], verbs: [delete]}
nodeDebug:
  onNode: true
  only: {{ quote .Values.debug.namespace }}
  rules:
    - {apiGroups: [""], resources: [pods], verbs: [create, get, patch, delete]}
    - {apiGroups: [""], resources: [pods/log], verbs: [get]}
    - {apiGroups: [""], resources: [pods/attach], verbs: [create, get]}
    - {{ $lend }}
restart: *changesTemplate
scale:
  rules:
    # The scale subresource could not carry the marker that tells, after a crash, whether the write happened.
    - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [patch]}
setResources: *changesTemplate
editConfigMap:
  rules:
    - {apiGroups: [""], resources: [configmaps], verbs: [patch]}
delete:
  rules:
    {{- range .Values.actions.delete.kinds }}
    - {apiGroups: [{{ get $groups . | quote }}], resources: [{{ lower . }}s], verbs: [delete]}
    {{- end }}
cordon: &changesNode
  onNode: true
  rules:
    - {apiGroups: [""], resources: [nodes], verbs: [patch]}
uncordon: *changesNode
drain:
  onNode: true
  rules:
    - {apiGroups: [""], resources: [nodes], verbs: [patch]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
exec:
  rules:
    - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
    # To end a loan of pods/exec that the first release made.
    - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [delete]}
exec-relay:
  partOf: exec
  only: {{ quote .Values.debug.namespace }}
  rules:
    - {apiGroups: [""], resources: [pods], verbs: [create, get, patch, delete]}
    - {apiGroups: [""], resources: [pods/log], verbs: [get]}
    - {apiGroups: [""], resources: [pods/attach, pods/exec], verbs: [create, get]}
    - {{ $lend }}
debugContainer:
  rules:
    # To end the operator's own ephemeral container.
    - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
    - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
    - {apiGroups: [""], resources: [pods/attach], verbs: [create, get]}
    - {{ $lend }}
readSecret:
  rules:
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
    - {{ $lend }}
{{- end }}
