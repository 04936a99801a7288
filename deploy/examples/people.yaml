# One team signs for its own namespace, another for nodes, and a third reads the audit.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shop-approvers, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-approver}
subjects: [{kind: Group, name: shop-oncall}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-approvers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-node-approver}
subjects: [{kind: Group, name: platform-oncall}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: auditors, namespace: countersign-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-auditor}
subjects: [{kind: Group, name: security}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: countersign-users}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-discovery}
subjects: [{kind: Group, name: shop-oncall}, {kind: Group, name: security}]
