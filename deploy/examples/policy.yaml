# A rollback in shop needs two people.
apiVersion: countersign.dev/v1alpha1
kind: CountersignPolicy
metadata: {name: shop}
spec:
  match: {namespaces: [shop], actions: [rollback]}
  quorum: 2
