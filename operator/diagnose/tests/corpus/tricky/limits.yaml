# Quotas, budgets and policies that bite only in part.
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: counts}
spec: {hard: {pods: "3", requests.storage: 1Gi}}
---
#> StatefulSet/stateful QuotaExceeded ResourceQuota/counts requests.storage
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stateful}
spec:
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}]
  selector: {matchLabels: {app: stateful}}
  template:
    metadata: {labels: {app: stateful}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Deployment/many QuotaExceeded ResourceQuota/counts pods=3
apiVersion: apps/v1
kind: Deployment
metadata: {name: many}
spec:
  replicas: 4
  selector: {matchLabels: {app: many}}
  template:
    metadata: {labels: {app: many}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
apiVersion: v1
kind: Namespace
metadata: {name: walled}
---
#$ kubectl wait -n walled --for=create serviceaccount/default

---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny, namespace: walled}
spec: {podSelector: {}, policyTypes: [Ingress]}
---
#> walled/Deployment/open not TrafficBlocked
apiVersion: apps/v1
kind: Deployment
metadata: {name: open, namespace: walled}
spec:
  selector: {matchLabels: {app: open}}
  template:
    metadata: {labels: {app: open}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}]}
---
#> walled/Service/open not TrafficBlocked
apiVersion: v1
kind: Service
metadata: {name: open, namespace: walled}
spec: {selector: {app: open}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open, namespace: walled}
spec: {podSelector: {matchLabels: {app: open}}, ingress: [{from: [{podSelector: {}}], ports: [{port: 8080}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shut, namespace: walled}
spec:
  selector: {matchLabels: {app: shut}}
  template:
    metadata: {labels: {app: shut}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}]}
---
#> walled/Service/shut TrafficBlocked NetworkPolicy/shut 8080
apiVersion: v1
kind: Service
metadata: {name: shut, namespace: walled}
spec: {selector: {app: shut}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: shut, namespace: walled}
spec: {podSelector: {matchLabels: {app: shut}}, ingress: [{ports: [{port: 80}]}]}
---
#> walled/PodDisruptionBudget/frozen BudgetBlocks . maxUnavailable
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: frozen, namespace: walled}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: shut}}}
