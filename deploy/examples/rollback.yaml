# Break app.yaml first, so that there is a revision to go back to. Whoever applies this cannot sign it.
apiVersion: countersign.dev/v1alpha1
kind: RemediationRequest
metadata: {name: undo-checkout, namespace: shop}
spec:
  reason: the new revision cannot reach its database
  investigation: why-checkout
  action:
    rollback:
      target: {kind: Deployment, name: checkout}
