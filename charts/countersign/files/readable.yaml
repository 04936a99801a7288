# What checks read, by API group. The operator may get, list and watch it; agents may `investigate` it.
namespaced:
  "":
    - configmaps
    - endpoints
    - events
    - limitranges
    - persistentvolumeclaims
    - pods
    - pods/log
    - replicationcontrollers
    - resourcequotas
    - serviceaccounts
    - services
  apps: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
  aquasecurity.github.io: [vulnerabilityreports]
  argoproj.io: [rollouts]
  autoscaling: [horizontalpodautoscalers]
  batch: [cronjobs, jobs]
  cert-manager.io: [certificates]
  cilium.io: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies]
  discovery.k8s.io: [endpointslices]
  events.k8s.io: [events]
  gateway.networking.k8s.io: [gateways, grpcroutes, httproutes, referencegrants]
  metrics.k8s.io: [pods]
  networking.k8s.io: [ingresses, networkpolicies]
  operators.coreos.com: [catalogsources, clusterserviceversions, installplans, operatorgroups, subscriptions]
  policy: [poddisruptionbudgets]
  rbac.authorization.k8s.io: [rolebindings, roles]
  security.istio.io: [peerauthentications]

# Nodes and classes. An agent that is bound in some namespaces only gets these from countersign-agent-cluster.
shared:
  "": [nodes]
  gateway.networking.k8s.io: [gatewayclasses]
  metrics.k8s.io: [nodes]
  networking.k8s.io: [ingressclasses]
  node.k8s.io: [runtimeclasses]
  scheduling.k8s.io: [priorityclasses]
  storage.k8s.io: [storageclasses]

# These tell of other tenants, so only an agent that is bound cluster-wide gets them.
cluster:
  "": [namespaces, persistentvolumes]
  admissionregistration.k8s.io: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  apiregistration.k8s.io: [apiservices]
  cilium.io: [ciliumclusterwidenetworkpolicies]
  karpenter.k8s.aws: [awsnodetemplates, ec2nodeclasses]
  karpenter.sh: [machines, nodeclaims, nodepools, provisioners]
  olm.operatorframework.io: [clustercatalogs, clusterextensions]
  rbac.authorization.k8s.io: [clusterrolebindings, clusterroles]
