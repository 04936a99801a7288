# Images, and the objects that a pod names.
---
#> Deployment/no-image ImagePullFailed . registry.invalid/shop/api:9
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-image}
spec:
  selector: {matchLabels: {app: no-image}}
  template:
    metadata: {labels: {app: no-image}}
    spec:
      containers:
      - {name: app, image: "registry.invalid/shop/api:9", command: [sh, -c, "sleep 9999"]}
---
#> Pod/bad-name ImageNameInvalid . Shop
apiVersion: v1
kind: Pod
metadata: {name: bad-name}
spec:
  containers:
  - {name: app, image: "Shop/API::1", command: [sh, -c, "sleep 9999"]}
---
#> Pod/never ImagePullFailed . Never
apiVersion: v1
kind: Pod
metadata: {name: never}
spec:
  containers:
  - {name: app, image: "local/only:1", command: [sh, -c, "sleep 9999"], imagePullPolicy: Never}
---
#> Pod/private PullSecretMissing Secret/registry-login registry-login
apiVersion: v1
kind: Pod
metadata: {name: private}
spec:
  imagePullSecrets: [{name: registry-login}]
  containers:
  - {name: app, image: "registry.invalid/private:1", command: [sh, -c, "sleep 9999"]}
---
#> Pod/cached not PullSecretMissing ImagePullFailed ImageNameInvalid PodRejected Evicted Preempted
apiVersion: v1
kind: Pod
metadata: {name: cached}
spec:
  imagePullSecrets: [{name: registry-login}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {log_level: info, pool: "ten"}
---
#> ConfigMap/leftover info ConfigMapUnused . empty
apiVersion: v1
kind: ConfigMap
metadata: {name: leftover}
---
#> ConfigMap/banner not ConfigMapUnused
apiVersion: v1
kind: ConfigMap
metadata: {name: banner}
data: {text: hello}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {user: app}
---
#> Deployment/no-map ConfigMapMissing ConfigMap/setings "settings
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-map}
spec:
  selector: {matchLabels: {app: no-map}}
  template:
    metadata: {labels: {app: no-map}}
    spec:
      volumes: [{name: data, configMap: {name: setings}}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/no-map-env ConfigMapMissing ConfigMap/flags does not exist
apiVersion: v1
kind: Pod
metadata: {name: no-map-env}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], envFrom: [{configMapRef: {name: flags}}]}
---
#> Pod/no-key KeyMissing ConfigMap/settings LOG_LEVEL.*log_level
apiVersion: v1
kind: Pod
metadata: {name: no-key}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], env: [{name: L, valueFrom: {configMapKeyRef: {name: settings, key: LOG_LEVEL}}}]}
---
#> Pod/no-secret SecretMissing Secret/tls-pair does not exist
apiVersion: v1
kind: Pod
metadata: {name: no-secret}
spec:
  volumes: [{name: data, projected: {sources: [{secret: {name: tls-pair}}]}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/wrong-kind SecretMissing Secret/settings ConfigMap
apiVersion: v1
kind: Pod
metadata: {name: wrong-kind}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], envFrom: [{secretRef: {name: settings}}]}
---
#> Pod/no-secret-key KeyMissing Secret/login passphrase
apiVersion: v1
kind: Pod
metadata: {name: no-secret-key}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: passphrase}}}]}
---
#> Pod/no-secret-item KeyMissing Secret/login ca.crt
apiVersion: v1
kind: Pod
metadata: {name: no-secret-item}
spec:
  volumes: [{name: data, secret: {secretName: login, items: [{key: ca.crt, path: ca}]}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/optional not ConfigMapMissing SecretMissing KeyMissing
apiVersion: v1
kind: Pod
metadata: {name: optional}
spec:
  volumes: [{name: data, configMap: {name: extra, optional: true}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}], envFrom: [{configMapRef: {name: banner}}, {secretRef: {name: extra, optional: true}}], env: [{name: L, valueFrom: {configMapKeyRef: {name: settings, key: nope, optional: true}}}]}
---
#> Pod/bad-setting CrashLoop ConfigMap/settings pool
apiVersion: v1
kind: Pod
metadata: {name: bad-setting}
spec:
  volumes: [{name: data, configMap: {name: settings}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"error: /data/pool: invalid number: $(cat /data/pool)\"; exit 1"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/host-path MountFailed . /no/such/dir
apiVersion: v1
kind: Pod
metadata: {name: host-path}
spec:
  volumes: [{name: data, hostPath: {path: /no/such/dir, type: Directory}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: builder}
---
#> Deployment/no-account ServiceAccountMissing ServiceAccount/builders "builder
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-account}
spec:
  selector: {matchLabels: {app: no-account}}
  template:
    metadata: {labels: {app: no-account}}
    spec:
      serviceAccountName: builders
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/no-priority PriorityClassMissing PriorityClass/urgent does not exist
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-priority}
spec:
  selector: {matchLabels: {app: no-priority}}
  template:
    metadata: {labels: {app: no-priority}}
    spec:
      priorityClassName: urgent
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/no-runtime RuntimeClassMissing RuntimeClass/gvisor does not exist
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-runtime}
spec:
  selector: {matchLabels: {app: no-runtime}}
  template:
    metadata: {labels: {app: no-runtime}}
    spec:
      runtimeClassName: gvisor
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/complete not ServiceAccountMissing PriorityClassMissing RuntimeClassMissing PodCreationFailed
apiVersion: apps/v1
kind: Deployment
metadata: {name: complete}
spec:
  selector: {matchLabels: {app: complete}}
  template:
    metadata: {labels: {app: complete}}
    spec:
      serviceAccountName: builder
      priorityClassName: routine
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/forbidden ApiAccessDenied ServiceAccount/builder list.*pods
apiVersion: v1
kind: Pod
metadata: {name: forbidden}
spec:
  serviceAccountName: builder
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "while true; do echo 'Error from server (Forbidden): pods is forbidden: User \"system:serviceaccount:references:builder\" cannot list resource \"pods\" in API group \"\" in the namespace \"references\"'; sleep 10; done"]}
