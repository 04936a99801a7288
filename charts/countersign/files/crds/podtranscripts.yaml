# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podtranscripts.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: PodTranscript
    plural: podtranscripts
    singular: podtranscript
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.request
      name: Request
      type: string
    - jsonPath: .spec.exitCode
      name: Exit
      type: integer
    - jsonPath: .spec.shared
      name: Shared
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The output of a command in a pod. Workload approvers can read it; node
          approvers and agents cannot.
        properties:
          spec:
            description: >-
              What a command in a pod printed. RBAC grants access by kind, so this is a
              separate kind with the same fields.
            properties:
              action:
                description: The action that ran.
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
              attach:
                description: A signer sets this to true to be let in. Admission turns it into a visit.
                type: boolean
              checkpointTime:
                description: When the output was last saved while the shell was open.
                format: date-time
                nullable: true
                type: string
              exitCode:
                description: The command's exit code, where it is known.
                format: int32
                nullable: true
                type: integer
              imageId:
                description: The digest of the debug image that ran, as the kubelet reported it.
                type: string
              request:
                description: The RemediationRequest's name.
                type: string
              requestNamespace:
                description: Its namespace, if that is not this object's.
                nullable: true
                type: string
              requester:
                description: Who asked. They cannot share it.
                type: string
              sha256:
                description: >-
                  The SHA-256 of the lines, each followed by a newline. The audit holds it too.
                  Empty while a shell is open.
                type: string
              shareSeal:
                description: The operator's seal over who shared what.
                type: string
              shareSignatures:
                description: Who has agreed to share it. Admission writes this.
                items:
                  description: One person's agreement to share the output.
                  properties:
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
                        The operator's seal over the object's UID, the output's hash and the signer.
                        Empty in a dry run.
                      type: string
                    uid:
                      description: The authenticator's identifier for the user.
                      nullable: true
                      type: string
                    username:
                      description: The authenticated name.
                      type: string
                  required:
                  - seal
                  - username
                  type: object
                type: array
              shared:
                default: false
                description: >-
                  Set this to true to give the requester a redacted copy as Evidence. It stays
                  false until the quorum has set it.
                type: boolean
              sharedBy:
                description: Who shared it. Admission writes this.
                type: string
              shell:
                description: The shell, if the request was for one.
                nullable: true
                properties:
                  container:
                    description: The container.
                    type: string
                  exec:
                    description: >-
                      Whether the shell is an exec stream to the target. The pod is then a relay to
                      that stream.
                    type: boolean
                  pod:
                    description: The pod to attach to.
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
                  until:
                    description: The deadline.
                    format: date-time
                    type: string
                required:
                - container
                - exec
                - pod
                - until
                type: object
              signers:
                description: Who may attach to it.
                items:
                  type: string
                type: array
              target:
                description: Where it ran.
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
              truncated:
                description: Whether output beyond 256 KiB was dropped.
                type: boolean
              untrustedOutput:
                default: []
                description: The output, one escaped line each.
                items:
                  type: string
                type: array
              visits:
                description: Who attached, and when. Admission writes this.
                items:
                  description: One time that a signer attached.
                  properties:
                    recording:
                      description: >-
                        What their terminal showed, in base64. Only Transcripts of the first release
                        have it.
                      nullable: true
                      type: string
                    seal:
                      description: The operator's seal over the Transcript's UID and this visit.
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
                    username:
                      description: Who, as authenticated.
                      type: string
                  required:
                  - seal
                  - time
                  - username
                  type: object
                type: array
            required:
            - action
            - request
            - requester
            - sha256
            - target
            type: object
            x-kubernetes-validations:
            - message: sharing cannot be undone; delete the Evidence to remove the copy
              rule: self.shared || !oldSelf.shared
        required:
        - spec
        title: PodTranscript
        type: object
    served: true
    storage: true
