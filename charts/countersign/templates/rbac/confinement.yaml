{{- /*
RBAC cannot limit a create to a name or a patch to a field. These policies do, for the operator's requests only.
*/}}

{{- /* A policy and its binding, up to `validations`. Takes: root, name, group, resources, operations, namespaces. */}}
{{- define "countersign.policy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: countersign-{{ .name }}
  labels: {{- include "countersign.labels" .root | nindent 4 }}
spec:
  policyName: countersign-{{ .name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: countersign-{{ .name }}
  labels: {{- include "countersign.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    {{- with .namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- else }}
    namespaceSelector: {}
    {{- end }}
    resourceRules:
      - {apiGroups: [{{ quote .group }}], apiVersions: [v1], resources: [{{ .resources }}], operations: [{{ .operations }}], scope: "*"}
  matchConditions:
    - name: the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .root.Release.Namespace }}:countersign"
  validations:
{{- end }}

{{- /* CEL: two objects are equal apart from some fields. Takes a list: new object, old object, field names. */}}
{{- define "countersign.equalExcept" }}
{{- $new := printf "dyn(%s)" (index . 0) }}
{{- $old := printf "dyn(%s)" (index . 1) }}
{{- $fields := toJson (slice . 2) -}}
({{ $new }}.all(k, k in {{ $fields }} || k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) && {{ $old }}.all(k, k in {{ $fields }} || k in {{ $new }}))
{{- end }}

{{- $enabled := dict }}
{{- range $action, $settings := .Values.actions }}{{ $_ := set $enabled $action $settings.enabled }}{{ end }}
{{- $home := list .Release.Namespace }}
{{- /* `request.name` is empty with generateName, and `object` is null in a delete. */}}
{{- $name := `(request.operation == "DELETE" ? oldObject : object).metadata.name` }}

{{- include "countersign.policy" (dict "root" . "name" "webhook" "group" "admissionregistration.k8s.io" "resources" "mutatingwebhookconfigurations" "operations" "UPDATE") }}
    - message: the operator may not change the metadata of its webhook configuration
      expression: >-
        {{ include "countersign.equalExcept" (list "object.metadata" "oldObject.metadata" "generation" "managedFields" "resourceVersion") }}
    - message: the operator may not add, remove or reorder webhooks
      expression: object.?webhooks.orValue([]).map(w, w.name) == oldObject.?webhooks.orValue([]).map(w, w.name)
    - message: the operator may change only each caBundle and the path of attest.countersign.dev
      expression: >-
        object.?webhooks.orValue([]).all(w, oldObject.webhooks.exists(old, old.name == w.name
        && {{ include "countersign.equalExcept" (list "w" "old" "clientConfig") }}
        && {{ include "countersign.equalExcept" (list "w.clientConfig" "old.clientConfig" "caBundle" "service") }}
        && (w.clientConfig.?service == old.clientConfig.?service
        || w.name == "attest.countersign.dev" && w.clientConfig.service.path.startsWith("/attest/")
        && {{ include "countersign.equalExcept" (list "w.clientConfig.service" "old.clientConfig.service" "path") }})))

{{- /* A Secret of the type service-account-token would be filled with another account's token. */}}
{{- include "countersign.policy" (dict "root" . "name" "secrets" "group" "" "resources" "secrets" "operations" "CREATE, UPDATE" "namespaces" $home) }}
    - message: the operator may write only the Opaque Secret countersign-keys
      expression: object.metadata.name == "countersign-keys" && object.type == "Opaque"

{{- include "countersign.policy" (dict "root" . "name" "configmaps" "group" "" "resources" "configmaps" "operations" "CREATE, UPDATE, DELETE" "namespaces" $home) }}
    - message: in its own namespace the operator may write only the ConfigMaps countersign-audit-* and countersign-rates
      expression: >-
        {{ $name }}.matches("^countersign-(audit-|rates$)")

{{- include "countersign.policy" (dict "root" . "name" "leases" "group" "coordination.k8s.io" "resources" "leases" "operations" "CREATE" "namespaces" $home) }}
    - message: the operator may create only the Lease countersign
      expression: object.metadata.name == "countersign"

{{- if or $enabled.nodeDebug $enabled.exec }}
{{- include "countersign.policy" (dict "root" . "name" "debug-pods" "group" "" "resources" "pods" "operations" "CREATE, UPDATE") }}
    - message: the operator may write only pods named debug-* in {{ .Values.debug.namespace }}
      expression: request.namespace == {{ quote .Values.debug.namespace }} && object.metadata.name.startsWith("debug-")
    - message: in a pod's spec the operator may change only activeDeadlineSeconds
      expression: >-
        request.operation == "CREATE"
        || {{ include "countersign.equalExcept" (list "object.spec" "oldObject.spec" "activeDeadlineSeconds") }}
{{- end }}

{{- if not (and $enabled.delete (has "Pod" .Values.actions.delete.kinds)) }}
{{- include "countersign.policy" (dict "root" . "name" "pod-deletions" "group" "" "resources" "pods" "operations" "DELETE") }}
    - message: the operator may delete only its debug pods, and unready pods of a StatefulSet or DaemonSet
      expression: >-
        request.namespace == {{ quote .Values.debug.namespace }}
        || oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in ["StatefulSet", "DaemonSet"])
        && !oldObject.?status.?conditions.orValue([]).exists(c, c.type == "Ready" && c.status == "True")
{{- end }}

{{- if $enabled.debugContainer }}
{{- include "countersign.policy" (dict "root" . "name" "debug-containers" "group" "" "resources" "pods/ephemeralcontainers" "operations" "UPDATE") }}
    - message: the operator may add only unprivileged ephemeral containers named countersign-*
      expression: >-
        object.spec.?ephemeralContainers.orValue([]).all(c,
        oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name)
        || c.name.startsWith("countersign-") && !c.?securityContext.?privileged.orValue(false))
{{- end }}

{{- $lendable := list }}
{{- if or $enabled.nodeDebug $enabled.debugContainer $enabled.exec }}{{ $lendable = append $lendable "pods/attach" }}{{ end }}
{{- if $enabled.readSecret }}{{ $lendable = append $lendable "secrets" }}{{ end }}
{{- if $lendable }}
{{- include "countersign.policy" (dict "root" . "name" "roles" "group" "rbac.authorization.k8s.io" "resources" "roles" "operations" "CREATE, DELETE") }}
    - message: the operator may create and delete only Roles named countersign-loan-*
      expression: >-
        {{ $name }}.startsWith("countersign-loan-")
    - message: the operator may lend only {{ join ", " $lendable }}, on one named object
      expression: >-
        request.operation == "DELETE" || size(object.rules) == 1 && object.rules.all(rule,
        rule.apiGroups == [""] && size(rule.?resourceNames.orValue([])) == 1
        && rule.resources.all(resource, resource in {{ toJson $lendable }})
        && rule.verbs.all(verb, verb == "get" || verb == "create" && !("secrets" in rule.resources)))

{{- include "countersign.policy" (dict "root" . "name" "rolebindings" "group" "rbac.authorization.k8s.io" "resources" "rolebindings" "operations" "CREATE, DELETE") }}
    - message: the operator may create and delete only RoleBindings named countersign-loan-*
      expression: >-
        {{ $name }}.startsWith("countersign-loan-")
    - message: the operator may bind only a Role named countersign-loan-*, to one user
      expression: >-
        request.operation == "DELETE"
        || object.roleRef.kind == "Role" && object.roleRef.name.startsWith("countersign-loan-")
        && object.?subjects.orValue([]).map(subject, subject.kind) == ["User"]
{{- end }}

{{- $fields := list }}
{{- if or $enabled.rollback $enabled.restart $enabled.setResources }}{{ $fields = append $fields "template" }}{{ end }}
{{- if $enabled.scale }}{{ $fields = append $fields "replicas" }}{{ end }}
{{- if $fields }}
{{- include "countersign.policy" (dict "root" . "name" "workloads" "group" "apps" "resources" "daemonsets, deployments, statefulsets" "operations" "UPDATE") }}
    - message: the operator may not change workloads in its own namespace
      expression: request.namespace != {{ quote .Release.Namespace }}
    - message: the operator may not change a workload's owners
      expression: object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    - message: in a workload's spec the operator may change only {{ join " and " $fields }}
      expression: >-
        {{ include "countersign.equalExcept" (concat (list "object.spec" "oldObject.spec") $fields) }}
{{- end }}

{{- if or $enabled.cordon $enabled.uncordon $enabled.drain }}
{{- include "countersign.policy" (dict "root" . "name" "nodes" "group" "" "resources" "nodes" "operations" "UPDATE") }}
    - message: the operator may only cordon and uncordon a node
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && {{ include "countersign.equalExcept" (list "object.spec" "oldObject.spec" "unschedulable") }}
{{- end }}
