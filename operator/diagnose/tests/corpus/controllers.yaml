# Rollouts, Jobs, autoscalers, budgets and deletions.
---
#> Deployment/release CrashLoop . MODE.*turbo.*"rollback"
apiVersion: apps/v1
kind: Deployment
metadata: {name: release}
spec:
  selector: {matchLabels: {app: release}}
  template:
    metadata: {labels: {app: release}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: turbo}]}
---
#> StatefulSet/ledger later ImagePullFailed . busybox:1.36.*"rollback"
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  serviceName: ledger
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      containers:
      - {name: app, image: "registry.invalid/ledger:2", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
---
apiVersion: v1
kind: Service
metadata: {name: ledger}
spec: {clusterIP: None, selector: {app: ledger}}
---
#> Deployment/gradual not RolloutStuck RolloutPaused
apiVersion: apps/v1
kind: Deployment
metadata: {name: gradual}
spec:
  replicas: 2
  minReadySeconds: 400
  selector: {matchLabels: {app: gradual}}
  template:
    metadata: {labels: {app: gradual, build: "2"}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
---
#> Deployment/paused info RolloutPaused . paused
apiVersion: apps/v1
kind: Deployment
metadata: {name: paused}
spec:
  paused: true
  selector: {matchLabels: {app: paused}}
  template:
    metadata: {labels: {app: paused}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: turbo}]}
---
#> Deployment/slow later RolloutStuck . deadline
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow}
spec:
  progressDeadlineSeconds: 15
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}], readinessProbe: {exec: {command: ["true"]}, initialDelaySeconds: 900}}
---
#> StatefulSet/headless ServiceMissing Service/peers does not exist
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: headless}
spec:
  serviceName: peers
  selector: {matchLabels: {app: headless}}
  template:
    metadata: {labels: {app: headless}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Job/report JobFailed . bucket reports
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  backoffLimit: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"Traceback (most recent call last):\"; echo \"  File \\\"run.py\\\", line 3\"; echo \"KeyError: bucket reports\"; exit 1"]}
---
#> Job/in-place later JobFailed . backoff
apiVersion: batch/v1
kind: Job
metadata: {name: in-place}
spec:
  backoffLimit: 1
  template:
    spec:
      restartPolicy: OnFailure
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"error: bad row 17\"; exit 1"]}
---
#> Job/second-try later not JobFailed DeadlineExceeded
apiVersion: batch/v1
kind: Job
metadata: {name: second-try}
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: data, hostPath: {path: /run/second-try, type: DirectoryOrCreate}}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "test -e /data/ran || { touch /data/ran; echo error; exit 1; }"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Job/too-long later DeadlineExceeded . activeDeadlineSeconds
apiVersion: batch/v1
kind: Job
metadata: {name: too-long}
spec:
  activeDeadlineSeconds: 10
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Job/held info Suspended . suspended
apiVersion: batch/v1
kind: Job
metadata: {name: held}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> CronJob/failing late JobFailed . token expired
apiVersion: batch/v1
kind: CronJob
metadata: {name: failing}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"error: token expired\"; exit 1"]}
---
#> CronJob/working not JobFailed ScheduleMissed ScheduleInvalid Suspended
apiVersion: batch/v1
kind: CronJob
metadata: {name: working}
spec:
  schedule: "* * * * *"
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "busybox:1.36", command: [sh, -c, "true"]}
---
#> CronJob/resting not ScheduleMissed
apiVersion: batch/v1
kind: CronJob
metadata: {name: resting}
spec:
  schedule: "* * * * *"
  suspend: true
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "busybox:1.36", command: [sh, -c, "true"]}
---
#> CronJob/blocked late ScheduleMissed . Forbid
apiVersion: batch/v1
kind: CronJob
metadata: {name: blocked}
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
          - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> CronJob/never ScheduleInvalid . never
apiVersion: batch/v1
kind: CronJob
metadata: {name: never}
spec:
  schedule: "0 0 31 2 *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "busybox:1.36", command: [sh, -c, "true"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unsized}
spec:
  selector: {matchLabels: {app: unsized}}
  template:
    metadata: {labels: {app: unsized}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sized}
spec:
  selector: {matchLabels: {app: sized}}
  template:
    metadata: {labels: {app: sized}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {cpu: 5m}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: parked}
spec:
  replicas: 0
  selector: {matchLabels: {app: parked}}
  template:
    metadata: {labels: {app: parked}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: calm}
spec:
  selector: {matchLabels: {app: calm}}
  template:
    metadata: {labels: {app: calm}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {cpu: 5m}}}
---
#> HorizontalPodAutoscaler/no-target AutoscalerTargetMissing . "sized
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-target}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sizd}, minReplicas: 1, maxReplicas: 3, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}
---
#> HorizontalPodAutoscaler/no-requests AutoscalerNeedsRequests Deployment/unsized cpu request
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-requests}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: unsized}, minReplicas: 1, maxReplicas: 3, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}
---
#> HorizontalPodAutoscaler/no-metrics later AutoscalerLacksMetrics . metrics
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-metrics}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sized}, minReplicas: 1, maxReplicas: 3, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}
---
#> HorizontalPodAutoscaler/parked not AutoscalerTargetMissing AutoscalerNeedsRequests AutoscalerLacksMetrics AutoscalerAtMaximum
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: parked}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: parked}, minReplicas: 1, maxReplicas: 3, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: single}
spec:
  selector: {matchLabels: {app: single}}
  template:
    metadata: {labels: {app: single}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> PodDisruptionBudget/single later BudgetBlocks . minAvailable
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: single}
spec: {minAvailable: 1, selector: {matchLabels: {app: single}}}
---
#> PodDisruptionBudget/roomy not BudgetBlocks BudgetsOverlap
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: roomy}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: calm}}}
---
#> PodDisruptionBudget/empty not BudgetBlocks
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: empty}
spec: {minAvailable: 1}
---
#> Deployment/twice later BudgetsOverlap PodDisruptionBudget/twice-a twice-b
apiVersion: apps/v1
kind: Deployment
metadata: {name: twice}
spec:
  selector: {matchLabels: {app: twice}}
  template:
    metadata: {labels: {app: twice}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: twice-a}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: twice}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: twice-b}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: twice}}}
---
#> Pod/held late StuckTerminating . example.com/backup
#$ kubectl delete pod held --wait=false
apiVersion: v1
kind: Pod
metadata: {name: held, finalizers: [example.com/backup]}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/leaving not StuckTerminating
#$ kubectl wait --for=condition=Ready pod/leaving --timeout=120s
#$ kubectl delete pod leaving --wait=false
apiVersion: v1
kind: Pod
metadata: {name: leaving}
spec:
  terminationGracePeriodSeconds: 900
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Namespace/closing late StuckTerminating . example.com/backup
apiVersion: v1
kind: Namespace
metadata: {name: closing}
---
#$ kubectl delete namespace closing --wait=false
apiVersion: v1
kind: ConfigMap
metadata: {name: held, namespace: closing, finalizers: [example.com/backup]}
---
#> APIService/v1.widgets.example.com ApiServiceUnavailable . widgets
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.widgets.example.com}
spec: {group: widgets.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: controllers, name: widgets}}
---
#> APIService/v1.apps not ApiServiceUnavailable
#> StorageClass/manual not SeveralDefaultClasses

