# What Countersign may do. Each enabled action brings its own rights; with none, the install only reads.
# `namespaces` confines an action, and its rights, to those namespaces. They must exist.
actions:
  rollback: {enabled: true, namespaces: []}
  nodeDebug: {enabled: true}
  restart: {enabled: false, namespaces: []}
  scale: {enabled: false, namespaces: []}
  setResources: {enabled: false, namespaces: []}
  editConfigMap: {enabled: false, namespaces: []}
  delete: {enabled: false, namespaces: [], kinds: [Pod, Job, ConfigMap, Service, Deployment]}
  cordon: {enabled: false}
  uncordon: {enabled: false}
  drain: {enabled: false}
  exec: {enabled: false, namespaces: []}
  debugContainer: {enabled: false, namespaces: []}
  readSecret: {enabled: false, namespaces: []}

# Which usernames are people. `*` stands for any text. Whatever is listed here, no `system:*` user signs
# except `system:admin`, the administrator on k3s and OpenShift.
signers:
  quorum: 1
  allow: ["*"]
  deny:
    - "*.gserviceaccount.com" # Google service accounts
    - "serviceAccount:*" # GKE workload identities
    - "principal://*"
    - "*:assumed-role/*/i-*" # EC2 instance profiles
    - "*:assumed-role/*/eks-*" # EKS pod identities
    - "*:assumed-role/*/EKSGetTokenAuth" # everyone who uses `aws eks get-token --role-arn`, CI included
    # Sessions that an AWS SDK named. That includes a person whose AWS profile sets no role_session_name.
    - "*:assumed-role/*/botocore-session-*"
    - "*:assumed-role/*/aws-go-sdk-*"
    - "*:assumed-role/*/aws-sdk-*"
    - "*:assumed-role/*/AWSCodeBuild-*"
    - "*:assumed-role/*/GitHubActions"
    - "eks:*" # EKS's own controllers
    - aksService # AKS's own controllers
    - hcpService
    - "*repo:*:ref:*" # GitHub Actions tokens
    - "*repo:*:environment:*"
    - "*repo:*:pull_request"
    - "*project_path:*:ref_type:*" # GitLab CI tokens
    - "*[bot]"

clocks:
  decideWithin: 1h
  startWithin: 5m
  healthyWithin: 10m
  stableFor: 15s

# The first six count per requester. A target is paused after `pauseAfter` failures or denials in a row.
limits:
  pendingRequests: 20
  requestsPerMinute: 120
  requestsPerDay: 2000
  investigationsPerMinute: 600
  investigationBurst: 200
  evidenceMebibytes: 128
  storageMebibytes: 256
  writeMebibytesPerMinute: 16
  pauseAfter: 3
  pauseFor: 15m

# How long signed Approvals and Transcripts are kept, whatever ttlSecondsAfterFinished the requester chose.
retention: 7d

# Investigations and requests in these namespaces may reach other namespaces and nodes.
clusterNamespaces: [countersign-agents]

# Regular expressions for more text to hide, on top of the built-in rules.
redaction:
  patterns: []

# Gives Metrics, CostScan and Karpenter a history. Without it they have one sample from metrics-server.
prometheus:
  # Such as http://prometheus-operated.monitoring:9090.
  url: ""
  # A Secret in the operator's namespace with a bearer token.
  tokenSecret: {name: "", key: token}
  # Picks this cluster's series where one Prometheus holds several, such as {cluster: prod}.
  labels: {}

# Tells approvers of each new request. A URL that holds a credential belongs in a Secret in the operator's namespace.
notify:
  url: ""
  urlSecret: {name: "", key: url}
  # json or slack.
  format: json

# How many audit segments, of about 16 KiB each, are kept. 0 keeps all.
audit:
  keepActionSegments: 0
  keepReadSegments: 256

keys:
  rotateEvery: 90d

# A banner that every answer to an agent carries.
notice: ""

debug:
  namespace: countersign-debug
  image: busybox:1.36
  # Names of Secrets in the debug namespace.
  imagePullSecrets: []

# Create countersign-agents (if it is among clusterNamespaces) and the debug namespace (for nodeDebug and exec).
createNamespaces: true

# Who gets the chart's roles, cluster-wide. Each is a list of RBAC subjects, such as {kind: Group, name: sre}.
subjects:
  agents: []
  approvers: []
  nodeApprovers: []
  auditors: []

rbac:
  # Lets checks notice missing and unused Secrets. RBAC cannot grant names alone, so the operator could read every Secret.
  investigateSecrets: false
  # Custom resources whose conditions Diagnose reads, such as {group: postgresql.cnpg.io, resources: [clusters]}.
  customResources: []

# Known findings, which are counted but not listed. A finding matches by its code and its cause; what is left out
# matches all. For example: {code: HostNetwork, namespace: kube-system, kind: DaemonSet, name: cni, reason: "by design"}
acceptedFindings: []

image:
  repository: countersign
  # Defaults to the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A filter such as `debug` or `info,countersign_operator=debug`.
logLevel: info

ports:
  # A private GKE control plane reaches only 443 and 10250. Choose another with hostNetwork or on Fargate.
  webhook: 10250
  metrics: 8080
webhook:
  timeoutSeconds: 10

# A ConfigMap in the operator's namespace with the PEM certificates to trust for notify.url and prometheus.url.
privateCA:
  configMap: ""
  key: ca.crt

replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# For 10,000 pods. Request 2.5Mi more for each further 1,000.
resources:
  requests: {cpu: 100m, memory: 160Mi}
  limits: {memory: 2Gi}

# For control planes that cannot reach pod addresses. Pod Security `restricted` forbids it.
hostNetwork: false
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes and zones where that is possible.
topologySpreadConstraints: []

podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

commonLabels: {}
podLabels: {}
podAnnotations: {}
serviceAccount:
  annotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# These three need the Prometheus operator's kinds, or Grafana's dashboard sidecar.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # Peers that may reach the webhook and the metrics. Empty means all, since the API server's address varies.
  webhookFrom: []
  metricsFrom: []
  # Egress rules. Empty leaves egress open; otherwise include the API server and DNS.
  egress: []
