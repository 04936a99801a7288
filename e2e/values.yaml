# How the scenarios and the demo install the chart.
image: {repository: countersign, tag: dev}
actions:
  restart: {enabled: true}
  scale: {enabled: true}
  setResources: {enabled: true}
  editConfigMap: {enabled: true}
  delete: {enabled: true}
  cordon: {enabled: true}
  uncordon: {enabled: true}
  drain: {enabled: true}
  exec: {enabled: true}
  debugContainer: {enabled: true}
  readSecret: {enabled: true}
clocks: {stableFor: 2s}
# Scenarios run side by side as the same few users.
limits: {pendingRequests: 100, requestsPerMinute: 600, requestsPerDay: 100000}
subjects:
  agents: [{kind: User, name: agent}]
  approvers: [{kind: User, name: alice}]
  nodeApprovers: [{kind: User, name: alice}]
  auditors: [{kind: User, name: alice}]
