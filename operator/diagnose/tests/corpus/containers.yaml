# Containers that crash, cannot start or fail their probes.
---
#> Deployment/crash CrashLoop . license file
apiVersion: apps/v1
kind: Deployment
metadata: {name: crash}
spec:
  replicas: 2
  selector: {matchLabels: {app: crash}}
  template:
    metadata: {labels: {app: crash}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo starting; echo \"FATAL license file /etc/app/license has expired\"; for i in $(seq 300); do echo \"INFO closing worker $i\"; done; exit 3"]}
---
#> Pod/silent CrashLoop . undetermined
apiVersion: v1
kind: Pod
metadata: {name: silent}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "exit 7"]}
---
#> Pod/noisy not CrashLoop ApiAccessDenied ServiceMissing
apiVersion: v1
kind: Pod
metadata: {name: noisy}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"ERROR payment declined\"; echo \"FATAL: connection refused to 10.1.2.3:5432, retrying\"; echo \"panic averted\"; sleep 9999"]}
---
#> Pod/recovered later not CrashLoop
apiVersion: v1
kind: Pod
metadata: {name: recovered}
spec:
  volumes: [{name: data, emptyDir: {}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "test -e /data/ran || { touch /data/ran; echo \"error: cold cache\"; exit 1; }; sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/slow-crash later CrashLoop . heartbeat lost
apiVersion: v1
kind: Pod
metadata: {name: slow-crash}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 25; echo \"error: heartbeat lost\"; exit 1"]}
---
#> Pod/killed CrashLoop . 137
apiVersion: v1
kind: Pod
metadata: {name: killed}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "exit 137"]}
---
#> Deployment/hungry later OomKilled . 20Mi
apiVersion: apps/v1
kind: Deployment
metadata: {name: hungry}
spec:
  selector: {matchLabels: {app: hungry}}
  template:
    metadata: {labels: {app: hungry}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 3; tail /dev/zero"], resources: {limits: {memory: 20Mi}}}
---
#> Pod/frugal not OomKilled CommandNotRunnable ContainerStartFailed HookFailed SandboxFailed MountFailed ExitsAtOnce
apiVersion: v1
kind: Pod
metadata: {name: frugal}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {limits: {memory: 20Mi}}, lifecycle: {postStart: {exec: {command: ["true"]}}}}
---
#> Pod/typo CommandNotRunnable . slep
apiVersion: v1
kind: Pod
metadata: {name: typo}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [slep, "10"]}
---
#> Pod/no-tool CommandNotRunnable . gunicorn
apiVersion: v1
kind: Pod
metadata: {name: no-tool}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "gunicorn app:main"]}
---
#> Pod/not-executable CommandNotRunnable . permission denied
apiVersion: v1
kind: Pod
metadata: {name: not-executable}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [/etc/hosts]}
---
#> Deployment/one-shot ExitsAtOnce . code 0
apiVersion: apps/v1
kind: Deployment
metadata: {name: one-shot}
spec:
  selector: {matchLabels: {app: one-shot}}
  template:
    metadata: {labels: {app: one-shot}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo done"]}
---
#> Pod/finished not ExitsAtOnce ContainerFailed
apiVersion: v1
kind: Pod
metadata: {name: finished}
spec:
  restartPolicy: Never
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"error count: 0\""]}
---
#> Pod/failed-once ContainerFailed . no such table
apiVersion: v1
kind: Pod
metadata: {name: failed-once}
spec:
  restartPolicy: Never
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"sqlite: no such table: users\"; exit 2"]}
---
#> Pod/last-words CrashLoop . schema 12
apiVersion: v1
kind: Pod
metadata: {name: last-words}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"schema 12 is newer than this build\" >/dev/termination-log; exit 1"]}
---
#> Pod/bad-mount ContainerStartFailed . not a directory
apiVersion: v1
kind: Pod
metadata: {name: bad-mount}
spec:
  volumes: [{name: data, emptyDir: {}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /bin/busybox/x}]}
---
#> Pod/hook HookFailed . postStart
apiVersion: v1
kind: Pod
metadata: {name: hook}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; sleep 9999 & wait"], lifecycle: {postStart: {exec: {command: [sh, -c, "echo cannot warm up; exit 1"]}}}}
---
#> Pod/root SecurityContextConflict . runAsNonRoot
apiVersion: v1
kind: Pod
metadata: {name: root}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], securityContext: {runAsNonRoot: true}}
---
#> Pod/read-only SecurityContextConflict . readOnlyRootFilesystem
apiVersion: v1
kind: Pod
metadata: {name: read-only}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "touch /tmp/pid && sleep 9999"], securityContext: {readOnlyRootFilesystem: true}}
---
#> Pod/unprivileged SecurityContextConflict . 1000
apiVersion: v1
kind: Pod
metadata: {name: unprivileged}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "mkdir /etc/app && sleep 9999"], securityContext: {runAsUser: 1000}}
---
#> Pod/locked-down not SecurityContextConflict
apiVersion: v1
kind: Pod
metadata: {name: locked-down}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], securityContext: {runAsNonRoot: true, runAsUser: 1000, readOnlyRootFilesystem: true}}
---
#> Pod/init-crash CrashLoop . init container.*migration 42
apiVersion: v1
kind: Pod
metadata: {name: init-crash}
spec:
  initContainers: [{name: migrate, image: "busybox:1.36", command: [sh, -c, "echo \"migration 42 failed: duplicate column\"; exit 1"]}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/init-waits late InitContainerStuck . lock
apiVersion: v1
kind: Pod
metadata: {name: init-waits}
spec:
  initContainers: [{name: wait, image: "busybox:1.36", command: [sh, -c, "while true; do echo waiting for the lock file; sleep 20; done"]}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/init-done not InitContainerStuck
apiVersion: v1
kind: Pod
metadata: {name: init-done}
spec:
  initContainers: [{name: setup, image: "busybox:1.36", command: [sh, -c, "true"]}, {name: proxy, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], restartPolicy: Always}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/sidecar-crash CrashLoop . shipper.*bad output
apiVersion: v1
kind: Pod
metadata: {name: sidecar-crash}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"ERROR harmless\"; sleep 9999"]}
  - {name: shipper, image: "busybox:1.36", command: [sh, -c, "echo \"bad output plugin\"; exit 1"]}
---
#> Pod/sysctl PodRejected . sysctl
apiVersion: v1
kind: Pod
metadata: {name: sysctl}
spec:
  securityContext: {sysctls: [{name: kernel.msgmax, value: "65536"}]}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/sandbox SandboxFailed . no-such-handler
apiVersion: v1
kind: Pod
metadata: {name: sandbox}
spec:
  runtimeClassName: exotic
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/wrong-port later LivenessProbeFailing . 9090.*8080
apiVersion: apps/v1
kind: Deployment
metadata: {name: wrong-port}
spec:
  selector: {matchLabels: {app: wrong-port}}
  template:
    metadata: {labels: {app: wrong-port}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}], livenessProbe: {httpGet: {port: 9090}, periodSeconds: 5}}
---
#> Pod/wrong-path later ReadinessProbeFailing . /ready.*404
apiVersion: v1
kind: Pod
metadata: {name: wrong-path}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], readinessProbe: {httpGet: {port: 8080, path: /ready}, periodSeconds: 5}}
---
#> Pod/probe-name later ReadinessProbeFailing . web
apiVersion: v1
kind: Pod
metadata: {name: probe-name}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{name: http, containerPort: 8080}], readinessProbe: {httpGet: {port: web}, periodSeconds: 5}}
---
#> Pod/probe-slow late ReadinessProbeFailing . timeout
apiVersion: v1
kind: Pod
metadata: {name: probe-slow}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], readinessProbe: {exec: {command: [sleep, "3"]}, periodSeconds: 10}}
---
#> Pod/impatient later StartupProbeFailing . startup
apiVersion: v1
kind: Pod
metadata: {name: impatient}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; echo loading; sleep 300 & wait"], startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 3, failureThreshold: 3}}
---
#> Pod/deaf late LivenessProbeFailing . liveness
apiVersion: v1
kind: Pod
metadata: {name: deaf}
spec:
  terminationGracePeriodSeconds: 2
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], livenessProbe: {tcpSocket: {port: 81}, periodSeconds: 5}}
---
#> Pod/patient not StartupProbeFailing
apiVersion: v1
kind: Pod
metadata: {name: patient}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 10, failureThreshold: 90}}
---
#> Pod/warming not ReadinessProbeFailing LivenessProbeFailing
apiVersion: v1
kind: Pod
metadata: {name: warming}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 12; echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}, livenessProbe: {httpGet: {port: 8080}, periodSeconds: 5, failureThreshold: 9}}
---
#> Pod/delayed not ReadinessProbeFailing ReadinessGateUnmet Undetermined
apiVersion: v1
kind: Pod
metadata: {name: delayed}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], readinessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 900}}
---
#> Pod/gate late ReadinessGateUnmet . example.com/registered
apiVersion: v1
kind: Pod
metadata: {name: gate}
spec:
  readinessGates: [{conditionType: example.com/registered}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/evicted late Evicted . 1Mi
apiVersion: v1
kind: Pod
metadata: {name: evicted}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: data, emptyDir: {sizeLimit: 1Mi}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "dd if=/dev/zero of=/data/x bs=1M count=4; sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/overdue later DeadlineExceeded . activeDeadlineSeconds
apiVersion: v1
kind: Pod
metadata: {name: overdue}
spec:
  activeDeadlineSeconds: 10
  terminationGracePeriodSeconds: 1
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
