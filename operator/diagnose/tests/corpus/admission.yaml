# Pods that are never created.
---
#> quota/Deployment/large QuotaExceeded ResourceQuota/team requests.memory.*50Mi
apiVersion: apps/v1
kind: Deployment
metadata: {name: large, namespace: quota}
spec:
  selector: {matchLabels: {app: large}}
  template:
    metadata: {labels: {app: large}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {memory: 80Mi}, limits: {memory: 80Mi}}}
---
#> quota/Deployment/fits not QuotaExceeded QuotaNeedsResources LimitRangeViolated
apiVersion: apps/v1
kind: Deployment
metadata: {name: fits, namespace: quota}
spec:
  selector: {matchLabels: {app: fits}}
  template:
    metadata: {labels: {app: fits}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {memory: 50Mi}, limits: {memory: 50Mi}}}
---
#> unsized/Deployment/bare QuotaNeedsResources . limits.memory
apiVersion: apps/v1
kind: Deployment
metadata: {name: bare, namespace: unsized}
spec:
  selector: {matchLabels: {app: bare}}
  template:
    metadata: {labels: {app: bare}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> ranged/Deployment/large LimitRangeViolated . 100Mi
apiVersion: apps/v1
kind: Deployment
metadata: {name: large, namespace: ranged}
spec:
  selector: {matchLabels: {app: large}}
  template:
    metadata: {labels: {app: large}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {memory: 200Mi}, limits: {memory: 200Mi}}}
---
#> guarded/Deployment/host PodSecurityRefused . hostPID
apiVersion: apps/v1
kind: Deployment
metadata: {name: host, namespace: guarded}
spec:
  selector: {matchLabels: {app: host}}
  template:
    metadata: {labels: {app: host}}
    spec:
      hostPID: true
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> guarded/Deployment/plain not PodSecurityRefused AdmissionDenied
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain, namespace: guarded}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> hooked/Deployment/app WebhookUnavailable ValidatingWebhookConfiguration/checker checker
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: hooked}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> policed/Deployment/app AdmissionDenied . owner label
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: policed}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/invalid PodCreationFailed . Overhead
apiVersion: apps/v1
kind: Deployment
metadata: {name: invalid}
spec:
  selector: {matchLabels: {app: invalid}}
  template:
    metadata: {labels: {app: invalid}}
    spec:
      overhead: {cpu: 10m}
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
