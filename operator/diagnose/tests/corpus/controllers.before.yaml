# The healthy first revisions of the rollouts in controllers.yaml.
---
#$ kubectl rollout status deploy/release --timeout=120s
apiVersion: apps/v1
kind: Deployment
metadata: {name: release}
spec:
  selector: {matchLabels: {app: release}}
  template:
    metadata: {labels: {app: release}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
---
#$ kubectl rollout status sts/ledger --timeout=120s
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
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
---
#$ kubectl rollout status deploy/gradual --timeout=120s
apiVersion: apps/v1
kind: Deployment
metadata: {name: gradual}
spec:
  replicas: 2
  selector: {matchLabels: {app: gradual}}
  template:
    metadata: {labels: {app: gradual}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
---
#$ kubectl rollout status deploy/paused --timeout=120s
apiVersion: apps/v1
kind: Deployment
metadata: {name: paused}
spec:
  selector: {matchLabels: {app: paused}}
  template:
    metadata: {labels: {app: paused}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
---
#$ kubectl rollout status deploy/slow --timeout=120s
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow}
spec:
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "trap exit TERM; test $MODE = safe || { echo \"unknown mode $MODE\"; exit 1; }; sleep 9999 & wait"], env: [{name: MODE, value: safe}]}
