# Changes that break a workload.
---
#> Deployment/reconfigured CrashLoop Deployment/reconfigured|ConfigMap/next wrokers.*"rollback"
apiVersion: apps/v1
kind: Deployment
metadata: {name: reconfigured}
spec:
  selector: {matchLabels: {app: reconfigured}}
  template:
    metadata: {labels: {app: reconfigured}}
    spec:
      volumes: [{name: data, configMap: {name: next}}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "grep -q workers /data/app.conf || { echo '[emerg] unknown directive \"wrokers\" in /data/app.conf:1'; exit 1; }; sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Deployment/recreated CommandNotRunnable . "rollback"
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
      - {name: app, image: "busybox:1.36", command: [/app/server]}
---
#> Deployment/reprobed ReadinessProbeFailing . /healthz.*"rollback"
apiVersion: apps/v1
kind: Deployment
metadata: {name: reprobed}
spec:
  selector: {matchLabels: {app: reprobed}}
  template:
    metadata: {labels: {app: reprobed}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], readinessProbe: {httpGet: {port: 8080, path: /healthz}, periodSeconds: 5}}
---
#> DaemonSet/daemon ImagePullFailed . "rollback"
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec:
      containers:
      - {name: app, image: "registry.invalid/daemon:2", command: [sh, -c, "sleep 9999"]}
