# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evidence.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: Evidence
    plural: evidence
    singular: evidence
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: Of
      type: string
    - jsonPath: .spec.bytes
      name: Bytes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The redacted bulk data of an Investigation, or the shared output of a
          RemediationRequest.
        properties:
          spec:
            description: "Bulk data behind an answer, redacted. Read it with: jq -r .spec.data | base64 -d | gunzip"
            properties:
              bytes:
                description: The size of the JSON.
                format: int64
                minimum: 0
                type: integer
              cut:
                description: What was left out to keep within the size limit.
                items:
                  type: string
                type: array
              data:
                description: >-
                  One JSON object, gzipped and in base64. Its strings come from the cluster and
                  are untrusted.
                maxLength: 786432
                type: string
            required:
            - bytes
            - data
            type: object
            x-kubernetes-validations:
            - message: Evidence cannot change; raise the Investigation's spec.run to look again
              rule: self.bytes == oldSelf.bytes && self.data == oldSelf.data
        required:
        - spec
        title: Evidence
        type: object
    served: true
    storage: true
