# Logs and states that mislead.
---
#> Pod/buried CrashLoop . ledger_entries
apiVersion: v1
kind: Pod
metadata: {name: buried}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"INFO booting\"; echo \"ERROR relation ledger_entries is locked by migration 7\"; for i in $(seq 150); do echo \"WARN pool: connection $i closed with error: context canceled\"; echo \"ERROR worker-$i: interrupted\"; done; echo \"FATAL shutdown complete, exit status 1\"; exit 1"]}
---
#> Pod/plain-words CrashLoop . tenant id
apiVersion: v1
kind: Pod
metadata: {name: plain-words}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"tenant id has 31 characters, want 32\"; for i in $(seq 200); do echo \"released handle $i\"; done; exit 1"]}
---
#> Pod/structured CrashLoop . kms
apiVersion: v1
kind: Pod
metadata: {name: structured}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo '{\"level\":\"error\",\"msg\":\"telemetry export failed, continuing\"}'; echo '{\"level\":\"fatal\",\"msg\":\"cannot decrypt\",\"key\":\"kms/eu-1\"}'; for i in $(seq 99); do echo '{\"level\":\"info\",\"msg\":\"stopping\"}'; done; exit 1"]}
---
#> Pod/binary CrashLoop . checksum
apiVersion: v1
kind: Pod
metadata: {name: binary}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "head -c 20000 /dev/urandom; echo; echo \"segment checksum mismatch\"; head -c 3000 /dev/urandom; exit 1"]}
---
#> Pod/one-line CrashLoop . shard 9
apiVersion: v1
kind: Pod
metadata: {name: one-line}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "x=$(seq 9000 | tr \"\\n\" ,); echo \"state=[$x] fatal: shard 9 has no leader [$x]\"; exit 1"]}
---
#> Pod/java CrashLoop . heap space
apiVersion: v1
kind: Pod
metadata: {name: java}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"Exception in thread \\\"main\\\" java.lang.OutOfMemoryError: Java heap space\"; for i in $(seq 200); do echo \"    at com.acme.Cache.fill(Cache.java:$i)\"; done; exit 1"]}
---
#> Pod/two-servers CrashLoop . in use
apiVersion: v1
kind: Pod
metadata: {name: two-servers}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"]}
  - {name: admin, image: "busybox:1.36", command: [sh, -c, "sleep 2; httpd -f -p 8080"]}
---
#> Pod/zero-exit ExitsAtOnce|CrashLoop . API_REGION
apiVersion: v1
kind: Pod
metadata: {name: zero-exit}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"API_REGION is empty, nothing to do\""]}
---
#> Pod/child-oom OomKilled . 24Mi
apiVersion: v1
kind: Pod
metadata: {name: child-oom}
spec:
  initContainers: [{name: unpack, image: "busybox:1.36", command: [sh, -c, "sleep 2; tail /dev/zero"], resources: {limits: {memory: 24Mi}}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/native-sidecar CrashLoop . upstream cluster
apiVersion: v1
kind: Pod
metadata: {name: native-sidecar}
spec:
  initContainers: [{name: proxy, image: "busybox:1.36", command: [sh, -c, "sleep 5; echo \"error: unknown upstream cluster\"; exit 1"], restartPolicy: Always}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/third-time not CrashLoop
apiVersion: v1
kind: Pod
metadata: {name: third-time}
spec:
  volumes: [{name: data, emptyDir: {}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo x >>/data/n; test $(wc -l </data/n) -ge 3 || { echo \"FATAL not yet\"; exit 1; }; sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/init-retry not CrashLoop
apiVersion: v1
kind: Pod
metadata: {name: init-retry}
spec:
  initContainers: [{name: setup, image: "busybox:1.36", command: [sh, -c, "test -e /data/n || { touch /data/n; exit 1; }"], volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, emptyDir: {}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/chatty not ServiceMissing
apiVersion: v1
kind: Pod
metadata: {name: chatty}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "while true; do echo \"ERROR lookup recommendations: no such host, using cache\"; echo \"INFO 200 GET /\"; sleep 5; done"]}
---
#> Pod/long-init not InitContainerStuck
apiVersion: v1
kind: Pod
metadata: {name: long-init}
spec:
  initContainers: [{name: restore, image: "busybox:1.36", command: [sh, -c, "sleep 30"]}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/slow-start not StartupProbeFailing LivenessProbeFailing
apiVersion: v1
kind: Pod
metadata: {name: slow-start}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 60; echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], startupProbe: {httpGet: {port: 8080}, periodSeconds: 2, failureThreshold: 60}, livenessProbe: {httpGet: {port: 8080}, periodSeconds: 5}}
---
#> Pod/blip not LivenessProbeFailing
apiVersion: v1
kind: Pod
metadata: {name: blip}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 45; touch /tmp/ok; sleep 9999"], livenessProbe: {exec: {command: [cat, /tmp/ok]}, periodSeconds: 2, failureThreshold: 60}}
---
#> Pod/rushed LivenessProbeFailing . initialDelaySeconds|startupProbe
apiVersion: v1
kind: Pod
metadata: {name: rushed}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; echo warming; sleep 60 & wait; echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}], livenessProbe: {httpGet: {port: 8080}, periodSeconds: 5}}
---
#> Pod/went-unready ReadinessProbeFailing . /tmp/ok
apiVersion: v1
kind: Pod
metadata: {name: went-unready}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "touch /tmp/ok; sleep 30; rm /tmp/ok; sleep 9999"], readinessProbe: {exec: {command: [cat, /tmp/ok]}, periodSeconds: 5}}
---
#> Pod/workdir CrashLoop . /config/app.yaml
apiVersion: v1
kind: Pod
metadata: {name: workdir}
spec:
  volumes: [{name: data, emptyDir: {}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "cat /config/app.yaml && sleep 9999"], volumeMounts: [{name: data, mountPath: /conf}]}
---
#> Job/with-sidecar not JobFailed
apiVersion: batch/v1
kind: Job
metadata: {name: with-sidecar}
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      initContainers: [{name: proxy, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], restartPolicy: Always}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 3"]}
---
#> Job/unpullable ImagePullFailed . etl
apiVersion: batch/v1
kind: Job
metadata: {name: unpullable}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: "registry.invalid/etl:1", command: [sh, -c, "sleep 9999"]}
---
#> Job/fatal-code JobFailed . 42
apiVersion: batch/v1
kind: Job
metadata: {name: fatal-code}
spec:
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"input is not CSV\"; exit 42"]}
---
#> Job/hangs DeadlineExceeded . 20
apiVersion: batch/v1
kind: Job
metadata: {name: hangs}
spec:
  activeDeadlineSeconds: 20
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo waiting; sleep 999"]}
---
#> CronJob/misconfigured SecretMissing Secret/smtp smtp
apiVersion: batch/v1
kind: CronJob
metadata: {name: misconfigured}
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "busybox:1.36", command: [sh, -c, "true"], envFrom: [{secretRef: {name: smtp}}]}
---
#> CronJob/yearly not ScheduleMissed
apiVersion: batch/v1
kind: CronJob
metadata: {name: yearly}
spec:
  schedule: "0 3 1 7 *"
  timeZone: Europe/Berlin
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "busybox:1.36", command: [sh, -c, "true"]}
