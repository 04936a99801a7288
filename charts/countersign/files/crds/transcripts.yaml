# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: transcripts.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: Transcript
    plural: transcripts
    singular: transcript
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
          The output of a command on a node. Node approvers can read it; other approvers
          and agents cannot.
        properties:
          spec:
            description: What a command printed. It is not redacted, so agents cannot read it.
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
              exitCode:
                description: The command's exit code, where it is known.
                format: int32
                nullable: true
                type: integer
              recording:
                description: >-
                  A signer's plugin sets this on leaving an exec shell, in base64. Admission
                  moves it into the visit.
                nullable: true
                type: string
              request:
                description: The RemediationRequest's name.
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
              shared:
                default: false
                description: Set this to true to give the requester a redacted copy as Evidence.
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
                      Whether each visit starts a shell of its own, instead of joining the
                      container's.
                    type: boolean
                  pod:
                    description: The pod.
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
                        What their terminal showed, in base64, as they handed it in on leaving an exec
                        shell.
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
        title: Transcript
        type: object
    served: true
    storage: true
