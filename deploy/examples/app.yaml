# An application for the other examples. Break it with:
#   kubectl -n shop set env deployment/checkout DATABASE=db.invalid
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              echo starting
              if [ "$DATABASE" != db ]; then echo "FATAL: cannot reach the database at $DATABASE:5432"; exit 1; fi
              exec httpd -f -p 8080
          env: [{name: DATABASE, value: db}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 10}
