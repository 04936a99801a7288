# Faults that lie several objects away.
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pg}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: premium}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pg}
spec:
  selector: {matchLabels: {app: pg}}
  template:
    metadata: {labels: {app: pg}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: pg}}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
apiVersion: v1
kind: Service
metadata: {name: pg}
spec: {selector: {app: pg}, ports: [{port: 5432}]}
---
#> Deployment/api StorageClassMissing StorageClass/premium premium
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "timeout 3 nc $DB_HOST 5432 </dev/null || { echo \"could not connect to server: Connection timed out\"; exit 1; }"], env: [{name: DB_HOST, value: pg}]}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {selector: {app: api}, ports: [{port: 80}]}
---
#> Ingress/front StorageClassMissing StorageClass/premium premium
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec:
  ingressClassName: gce
  rules:
  - {host: front.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: wiring}
data: {CACHE: "cache:6379"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
      - {name: app, image: "registry.invalid/cache:7", command: [sh, -c, "sleep 9999"]}
---
apiVersion: v1
kind: Service
metadata: {name: cache}
spec: {selector: {app: cache}, ports: [{port: 6379}]}
---
#> Deployment/indirect ImagePullFailed Deployment/cache cache:7
apiVersion: apps/v1
kind: Deployment
metadata: {name: indirect}
spec:
  selector: {matchLabels: {app: indirect}}
  template:
    metadata: {labels: {app: indirect}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"Connecting to $CACHE\"; sleep 1; echo \"Error: connection refused\"; exit 1"], envFrom: [{configMapRef: {name: wiring}}]}
---
#> Deployment/patient ImagePullFailed Deployment/cache cache:7
apiVersion: apps/v1
kind: Deployment
metadata: {name: patient}
spec:
  selector: {matchLabels: {app: patient}}
  template:
    metadata: {labels: {app: patient}}
    spec:
      initContainers: [{name: wait, image: "busybox:1.36", command: [sh, -c, "until timeout 2 nc cache 6379 </dev/null; do sleep 8; done"]}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/dependent ImagePullFailed Deployment/cache cache:7
apiVersion: apps/v1
kind: Deployment
metadata: {name: dependent}
spec:
  selector: {matchLabels: {app: dependent}}
  template:
    metadata: {labels: {app: dependent}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], readinessProbe: {exec: {command: [sh, -c, "timeout 1 wget -qO- http://cache:6379"]}, periodSeconds: 10, timeoutSeconds: 3}}
---
#> Deployment/own-fault CrashLoop . FEATURE_SET
apiVersion: apps/v1
kind: Deployment
metadata: {name: own-fault}
spec:
  selector: {matchLabels: {app: own-fault}}
  template:
    metadata: {labels: {app: own-fault}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"WARN cache:6379 unreachable, continuing without it\"; echo \"FATAL FEATURE_SET is not set\"; exit 1"], env: [{name: CACHE_URL, value: "redis://cache:6379"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}]}
---
#> Service/shop PortMismatch . 8081
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 8081}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: twin}
spec:
  selector: {matchLabels: {app: twin}}
  template:
    metadata: {labels: {app: twin}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "httpd -p 9000 -h /tmp; echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}]}
---
#> Service/twin not PortMismatch
apiVersion: v1
kind: Service
metadata: {name: twin}
spec: {selector: {app: twin}, ports: [{port: 80, targetPort: 9000}]}
---
#> Service/udp info PortMismatch . UDP
apiVersion: v1
kind: Service
metadata: {name: udp}
spec: {selector: {app: twin}, ports: [{port: 80, targetPort: 8080, protocol: UDP}]}
---
#> Service/wrong-key SelectorMatchesNothing . app=twin
apiVersion: v1
kind: Service
metadata: {name: wrong-key}
spec: {selector: {app.kubernetes.io/name: twin}, ports: [{port: 8080}]}
---
#> Deployment/host-net DnsBroken . ClusterFirstWithHostNet
apiVersion: apps/v1
kind: Deployment
metadata: {name: host-net}
spec:
  selector: {matchLabels: {app: host-net}}
  template:
    metadata: {labels: {app: host-net}}
    spec:
      hostNetwork: true
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "while true; do echo \"lookup twin: no such host\"; sleep 10; done"], env: [{name: URL, value: "http://twin"}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: reader}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [deployments], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader}]
---
#> Deployment/watcher ApiAccessDenied Role/reader deployments
apiVersion: apps/v1
kind: Deployment
metadata: {name: watcher}
spec:
  selector: {matchLabels: {app: watcher}}
  template:
    metadata: {labels: {app: watcher}}
    spec:
      serviceAccountName: reader
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo 'deployments.apps is forbidden: User \"system:serviceaccount:chains:reader\" cannot list resource \"deployments\" in API group \"apps\" in the namespace \"chains\"'; exit 1"]}
