# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: countersignpolicies.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: CountersignPolicy
    plural: countersignpolicies
    singular: countersignpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.quorum
      name: Quorum
      type: integer
    - jsonPath: .spec.refuse
      name: Refuse
      type: boolean
    - jsonPath: .spec.cooldown
      name: Cooldown
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Stricter terms for some RemediationRequests. No policy can approve anything.
        properties:
          spec:
            description: >-
              Stricter terms for some requests. A policy can only tighten; of all that match,
              the strictest term wins.
            properties:
              changedBy:
                description: Who last changed this policy, for the audit. Admission writes this.
                type: string
              cooldown:
                description: How long after one action on a target the next is refused. At most 24h.
                maxLength: 24
                nullable: true
                pattern: ^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}[ms]){1,4}$
                type: string
              decideWithin:
                description: The time to decide, if shorter than the chart's, such as 15m.
                maxLength: 24
                nullable: true
                pattern: ^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}[ms]){1,4}$
                type: string
              match:
                description: Which requests this applies to. Empty matches all.
                properties:
                  actions:
                    description: The actions, such as rollback.
                    items:
                      description: An action without its parameters.
                      enum:
                      - rollback
                      - nodeDebug
                      - restart
                      - scale
                      - setResources
                      - editConfigMap
                      - delete
                      - cordon
                      - uncordon
                      - drain
                      - exec
                      - debugContainer
                      - readSecret
                      type: string
                    maxItems: 64
                    type: array
                  namespaceSelector:
                    description: Labels of that namespace.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                  namespaces:
                    description: The target's namespace. For a node, which has none, the request's.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    maxItems: 256
                    type: array
                type: object
              quorum:
                description: How many different people must approve.
                format: int64
                maximum: 10
                minimum: 0
                nullable: true
                type: integer
              refuse:
                description: Refuse every matching request.
                type: boolean
              signerGroups:
                description: Each signer must be in one of these groups, besides holding the verb approve.
                items:
                  maxLength: 253
                  minLength: 1
                  pattern: ^[\p{L}\p{M}\p{N}\p{P}\p{S} ]*$
                  type: string
                maxItems: 64
                type: array
              startWithin:
                description: The time from the last signature to the start, if shorter than the chart's.
                maxLength: 24
                nullable: true
                pattern: ^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}[ms]){1,4}$
                type: string
            type: object
            x-kubernetes-validations:
            - message: "quorum must be at least 1: nothing is ever approved without a person"
              rule: "!has(self.quorum) || self.quorum >= 1"
        required:
        - spec
        title: CountersignPolicy
        type: object
    served: true
    storage: true
