# An agent that works in one namespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop-agent, namespace: countersign-agents}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shop-agent, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-agent}
subjects: [{kind: ServiceAccount, name: shop-agent, namespace: countersign-agents}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shop-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-agent-cluster}
subjects: [{kind: ServiceAccount, name: shop-agent, namespace: countersign-agents}]
