# What the other files build on. Nodes other than the real one are API objects with a pretended heartbeat.
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: exotic}
handler: no-such-handler
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: routine}
value: 10
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge}
spec: {controller: example.com/edge}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: manual}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: Immediate
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: lazy}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: cloud}
provisioner: disk.csi.example.com
volumeBindingMode: Immediate
---
#$ kubectl wait --for=condition=Established crd/gatewayclasses.gateway.networking.k8s.io
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gatewayclasses.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}}
spec:
  group: gateway.networking.k8s.io
  scope: Cluster
  names: {kind: GatewayClass, plural: gatewayclasses}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
#$ kubectl wait --for=condition=Established crd/gateways.gateway.networking.k8s.io
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gateways.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names: {kind: Gateway, plural: gateways}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
#$ kubectl wait --for=condition=Established crd/httproutes.gateway.networking.k8s.io
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: httproutes.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names: {kind: HTTPRoute, plural: httproutes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
#$ kubectl wait --for=condition=Established crd/databases.example.com
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
#> Node/dead late NodeNotReady . stopped posting
apiVersion: v1
kind: Node
metadata: {name: dead, labels: {pool: dead, kubernetes.io/hostname: dead}}
spec: {taints: [{key: dedicated, value: batch, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "50"}
  capacity: {cpu: "4", memory: 8Gi, pods: "50"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: tainted, labels: {pool: tainted, kubernetes.io/hostname: tainted}}
spec: {taints: [{key: dedicated, value: batch, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "50"}
  capacity: {cpu: "4", memory: 8Gi, pods: "50"}
  conditions: [{type: Ready, status: "True"}, {type: VendorAgentHealthy, status: "True"}, {type: SysctlChanged, status: "True"}, {type: KernelDeadlock, status: "False"}]
---
#> Node/full NodeUnhealthy . DiskPressure
apiVersion: v1
kind: Node
metadata: {name: full, labels: {pool: full, kubernetes.io/hostname: full}}
spec: {taints: [{key: dedicated, value: batch, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "50"}
  capacity: {cpu: "4", memory: 8Gi, pods: "50"}
  conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "True", reason: KubeletHasDiskPressure, message: kubelet has disk pressure}]
---
#> Node/cordoned info NodeCordoned . cordoned
#> Node/cordoned not NodeNotReady NodeUnhealthy NodeCordoned
#$ for _ in $(seq 30); do for node in tainted full cordoned; do kubectl patch node $node --subresource status -p "{\"status\":{\"conditions\":[{\"type\":\"Ready\",\"status\":\"True\",\"lastHeartbeatTime\":\"$(date -u +%FT%TZ)\"}]}}" || true; done; sleep 20; done &>/dev/null &
apiVersion: v1
kind: Node
metadata: {name: cordoned, labels: {pool: cordoned, kubernetes.io/hostname: cordoned}}
spec: {unschedulable: true}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "50"}
  capacity: {cpu: "4", memory: 8Gi, pods: "50"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Namespace
metadata: {name: quota}
---
apiVersion: v1
kind: Namespace
metadata: {name: unsized}
---
apiVersion: v1
kind: Namespace
metadata: {name: ranged}
---
apiVersion: v1
kind: Namespace
metadata: {name: hooked}
---
apiVersion: v1
kind: Namespace
metadata: {name: policed}
---
apiVersion: v1
kind: Namespace
metadata: {name: guarded, labels: {pod-security.kubernetes.io/enforce: baseline}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: quota}
spec: {hard: {requests.memory: 50Mi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: unsized}
spec: {hard: {limits.memory: 1Gi}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: ranged}
spec: {limits: [{type: Container, max: {memory: 100Mi}}]}
---
#> ValidatingWebhookConfiguration/checker WebhookUnavailable . checker
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checker}
webhooks:
- name: checker.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: hooked}}
  clientConfig: {service: {namespace: hooked, name: checker}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
---
#> ValidatingWebhookConfiguration/advisor not WebhookUnavailable
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: advisor}
webhooks:
- name: advisor.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: nowhere}}
  clientConfig: {service: {namespace: hooked, name: checker}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owners}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "'owner' in object.metadata.labels", message: every pod needs an owner label}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: owners}
spec: {policyName: owners, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policed}}}}
