# The healthy first revisions of the rollouts in releases.yaml.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: good}
data: {app.conf: "workers 2"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: next}
data: {app.conf: "wrokers 2"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reconfigured}
spec:
  selector: {matchLabels: {app: reconfigured}}
  template:
    metadata: {labels: {app: reconfigured}}
    spec:
      volumes: [{name: data, configMap: {name: good}}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "grep -q workers /data/app.conf || { echo '[emerg] unknown directive \"wrokers\" in /data/app.conf:1'; exit 1; }; sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreated}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: recreated}}
  template:
    metadata: {labels: {app: recreated}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; sleep 9999 & wait"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reprobed}
spec:
  selector: {matchLabels: {app: reprobed}}
  template:
    metadata: {labels: {app: reprobed}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], readinessProbe: {httpGet: {port: 8080, path: /}, periodSeconds: 5}}
---
#$ kubectl rollout status deploy/reconfigured --timeout=180s
#$ kubectl rollout status deploy/recreated --timeout=180s
#$ kubectl rollout status deploy/reprobed --timeout=180s
#$ kubectl rollout status ds/daemon --timeout=180s
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; sleep 9999 & wait"]}
