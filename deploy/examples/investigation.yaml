apiVersion: countersign.dev/v1alpha1
kind: Investigation
metadata: {name: why-checkout, namespace: shop}
spec:
  target: {kind: Deployment, name: checkout}
