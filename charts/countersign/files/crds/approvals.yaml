# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvals.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: Approval
    plural: approvals
    singular: approval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.plan.action
      name: Action
      type: string
    - jsonPath: .spec.plan.target.name
      name: Target
      type: string
    - jsonPath: .spec.request.requester
      name: Requester
      type: string
    - jsonPath: .spec.decision
      name: Decision
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.terms.decideBy
      name: Decide by
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The plan of a RemediationRequest. A person signs it by setting spec.decision.
        properties:
          spec:
            description: >-
              A plan that waits for people. Set decision to Approved or Denied; only that,
              comment and cancelled can change.
            properties:
              cancellation:
                description: Who cancelled the request. Admission writes this.
                nullable: true
                properties:
                  seal:
                    description: >-
                      The operator's seal over the Approval's UID and the username. Empty in a dry
                      run.
                    type: string
                  username:
                    description: Who cancelled, as authenticated.
                    type: string
                required:
                - seal
                - username
                type: object
              cancelled:
                description: >-
                  An eligible signer sets this to true to cancel the request, before or after it
                  was signed. It cannot be unset.
                type: boolean
              comment:
                description: An optional remark, kept with your signature and in the audit.
                maxLength: 500
                pattern: ^[\p{L}\p{M}\p{N}\p{P}\p{S} ]*$
                type: string
              decision:
                default: Pending
                description: >-
                  Set this to Approved or Denied. It stays Pending until enough people have
                  approved; one denial ends it.
                enum:
                - Pending
                - Approved
                - Denied
                type: string
              digest:
                description: >-
                  Identifies the writes, the state that they assume and the terms. The Approval's
                  name ends in its start.
                type: string
              plan:
                description: What will be done.
                properties:
                  action:
                    description: Which action this is.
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
                  choices:
                    additionalProperties:
                      type: string
                    description: What the operator chose where the request left it open. These stay fixed.
                    type: object
                  diff:
                    description: "What changes: lines that start with - go, lines that start with + come."
                    items:
                      type: string
                    type: array
                  dryRun:
                    description: What the API server said to a dry run of the writes.
                    type: string
                  pods:
                    description: The first of them.
                    items:
                      type: string
                    type: array
                  podsAffected:
                    default: 0
                    description: How many pods it touches.
                    format: int64
                    minimum: 0
                    type: integer
                  privileges:
                    description: The rights and powers that it uses.
                    items:
                      type: string
                    type: array
                  shareOutput:
                    default: false
                    description: Whether the requester gets a redacted copy of the output.
                    type: boolean
                  summary:
                    description: What will happen, in one sentence.
                    type: string
                  target:
                    description: The object that is acted on.
                    properties:
                      kind:
                        description: Its kind.
                        type: string
                      name:
                        description: Its name.
                        type: string
                      namespace:
                        description: Its namespace; absent if it is cluster-scoped.
                        nullable: true
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  targetUid:
                    description: Its UID. Another object of the same name makes the plan stale.
                    type: string
                  warnings:
                    description: What to consider before signing.
                    items:
                      type: string
                    type: array
                  writes:
                    description: The API calls that will be made.
                    items:
                      type: string
                    type: array
                required:
                - action
                - dryRun
                - summary
                - target
                type: object
              request:
                description: The request that this answers.
                properties:
                  auditChain:
                    description: >-
                      The identity of the audit chain that recorded the request. The signatures count
                      in no other chain.
                    nullable: true
                    type: string
                  name:
                    description: The RemediationRequest's name.
                    type: string
                  requester:
                    description: Who asked, as authenticated.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                  untrustedInvestigation:
                    description: The Investigation that the requester says led to it.
                    nullable: true
                    type: string
                  untrustedReason:
                    description: The requester's own words. Judge by the plan, not by these.
                    type: string
                required:
                - name
                - requester
                - uid
                - untrustedReason
                type: object
              reveal:
                description: >-
                  An eligible signer sets this to true in a server-side dry run, whose response
                  then has the unredacted plan.diff.
                type: boolean
              seal:
                description: The operator's seal over plan, request, terms and digest.
                type: string
              signatures:
                description: Who has signed. Admission writes this.
                items:
                  description: One person's decision.
                  properties:
                    comment:
                      description: The signer's remark.
                      type: string
                    decision:
                      description: Approved or Denied.
                      enum:
                      - Pending
                      - Approved
                      - Denied
                      type: string
                    encryptedIdentity:
                      description: >-
                        The signer's UID, groups and extra attributes, encrypted. The operator reviews
                        the signer's access with them again.
                      type: string
                    extra:
                      additionalProperties:
                        items:
                          type: string
                        type: array
                      description: Whatever else the authenticator said.
                      type: object
                    groups:
                      description: The user's groups at the time.
                      items:
                        type: string
                      type: array
                    seal:
                      description: >-
                        The operator's seal over the Approval's UID, the digest and this signature.
                        Empty in a dry run.
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
                    uid:
                      description: The authenticator's identifier for the user.
                      nullable: true
                      type: string
                    username:
                      description: The authenticated name.
                      type: string
                  required:
                  - decision
                  - seal
                  - time
                  - username
                  type: object
                type: array
              terms:
                description: Who must sign, and by when.
                properties:
                  decideBy:
                    description: After this, signatures are refused.
                    format: date-time
                    type: string
                  policies:
                    description: The CountersignPolicies that set these terms.
                    items:
                      type: string
                    type: array
                  quorum:
                    description: How many different people must approve.
                    format: int64
                    minimum: 0
                    type: integer
                  signerGroups:
                    description: Each signer must be in at least one group of every list.
                    items:
                      items:
                        type: string
                      type: array
                    type: array
                  startWithin:
                    description: The action must start this soon after the last signature.
                    maxLength: 24
                    pattern: ^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}[ms]){1,4}$
                    type: string
                required:
                - decideBy
                - quorum
                - startWithin
                type: object
            required:
            - digest
            - plan
            - request
            - seal
            - terms
            type: object
            x-kubernetes-validations:
            - message: >-
                this decision is final; set spec.cancelled to stop the request, or ask for a
                new one
              rule: oldSelf.decision == 'Pending' || self.decision == oldSelf.decision
          status:
            description: How the request ended.
            nullable: true
            properties:
              message:
                default: ""
                description: Why.
                type: string
              outcome:
                description: The request's final phase. Once it is set, signatures are refused.
                enum:
                - Pending
                - AwaitingApproval
                - Executing
                - Verifying
                - Succeeded
                - Failed
                - Denied
                - Expired
                - Stale
                - Refused
                - Cancelled
                - null
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Approval
        type: object
    served: true
    storage: true
    subresources:
      status: {}
