# Replace node-1 with a name from `kubectl get nodes`.
apiVersion: countersign.dev/v1alpha1
kind: RemediationRequest
metadata: {name: look-at-disks, namespace: countersign-agents}
spec:
  reason: pods on this node are being evicted
  shareOutput: true
  action:
    nodeDebug: {node: node-1, recipe: Disk}
