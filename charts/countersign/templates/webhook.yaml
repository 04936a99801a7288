apiVersion: v1
kind: Service
metadata: {{- include "countersign.metadata" . | nindent 2 }}
spec:
  selector: {{- include "countersign.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
---
# The operator writes both caBundles and the first webhook's path. That path authenticates the API server,
# so do not let users read this object.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: countersign
  labels: {{- include "countersign.labels" . | nindent 4 }}
webhooks:
  # Attests that a request comes from the API server. With `Fail`, an error would show its path to the user.
  - name: attest.countersign.dev
    clientConfig:
      service: {name: countersign, namespace: {{ quote .Release.Namespace }}, port: 443}
    failurePolicy: Ignore
    sideEffects: None
    {{- include "countersign.webhookSettings" . }}
  # Refuses every request that the first webhook did not attest.
  - name: admit.countersign.dev
    clientConfig:
      service: {name: countersign, namespace: {{ quote .Release.Namespace }}, path: /admit, port: 443}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    {{- include "countersign.webhookSettings" . }}

{{- /* Both webhooks must match the same requests. */}}
{{- define "countersign.webhookSettings" }}
    admissionReviewVersions: [v1]
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    rules:
      - apiGroups: [countersign.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*/*"]
        scope: "*"
    matchConditions:
      - name: not-the-operator
        expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:countersign"
      # Otherwise namespaces could not be deleted while the operator is down.
      - name: not-garbage-collection
        expression: >-
          !(request.operation == "UPDATE" && request.?subResource.orValue("") == ""
          && object.?spec == oldObject.?spec
          && object.metadata.?labels == oldObject.metadata.?labels
          && object.metadata.?annotations == oldObject.metadata.?annotations
          && object.metadata.?generateName == oldObject.metadata.?generateName
          && object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([]))
          && object.metadata.?ownerReferences.orValue([]).all(o, o in oldObject.metadata.?ownerReferences.orValue([]))
          && size(object.metadata.?finalizers.orValue([])) + size(object.metadata.?ownerReferences.orValue([]))
          < size(oldObject.metadata.?finalizers.orValue([])) + size(oldObject.metadata.?ownerReferences.orValue([])))
{{- end }}
