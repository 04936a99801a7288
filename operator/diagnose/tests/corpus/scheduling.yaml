# Pods that are never placed, their volumes, and pods on a dead node.
---
#> Deployment/huge InsufficientResources . 900.*cpu|cpu.*900
apiVersion: apps/v1
kind: Deployment
metadata: {name: huge}
spec:
  selector: {matchLabels: {app: huge}}
  template:
    metadata: {labels: {app: huge}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {cpu: "900"}}}
---
#> Pod/accelerated InsufficientResources . example.com/fpga
apiVersion: v1
kind: Pod
metadata: {name: accelerated}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {limits: {example.com/fpga: 1}}}
---
#> Pod/picky NodeSelectorUnmatched . pool=taintd.*tainted
apiVersion: v1
kind: Pod
metadata: {name: picky}
spec:
  nodeSelector: {pool: taintd}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/affine NodeSelectorUnmatched . zone
apiVersion: v1
kind: Pod
metadata: {name: affine}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [north]}]}]}}}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/intolerant TaintNotTolerated . dedicated
apiVersion: v1
kind: Pod
metadata: {name: intolerant}
spec:
  nodeSelector: {pool: tainted}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/shut-out NodeCordoned Node/cordoned cordoned
apiVersion: v1
kind: Pod
metadata: {name: shut-out}
spec:
  nodeSelector: {pool: cordoned}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/apart PodAffinityUnmet . anti-affinity
apiVersion: apps/v1
kind: Deployment
metadata: {name: apart}
spec:
  replicas: 2
  selector: {matchLabels: {app: apart}}
  template:
    metadata: {labels: {app: apart}}
    spec:
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: apart}}}]}}
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/together PodAffinityUnmet . app=cache
apiVersion: v1
kind: Pod
metadata: {name: together}
spec:
  affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/spread TopologySpreadUnmet . rack
apiVersion: apps/v1
kind: Deployment
metadata: {name: spread}
spec:
  selector: {matchLabels: {app: spread}}
  template:
    metadata: {labels: {app: spread}}
    spec:
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}]
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/port HostPortTaken . 18080
apiVersion: apps/v1
kind: Deployment
metadata: {name: port}
spec:
  replicas: 2
  selector: {matchLabels: {app: port}}
  template:
    metadata: {labels: {app: port}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], ports: [{containerPort: 80, hostPort: 18080}]}
---
#> Pod/gated late SchedulingGated . example.com/budget
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec:
  schedulingGates: [{name: example.com/budget}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/orphan late SchedulerAbsent . night-shift
apiVersion: v1
kind: Pod
metadata: {name: orphan}
spec:
  schedulerName: night-shift
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/flexible not InsufficientResources NodeSelectorUnmatched TaintNotTolerated PodAffinityUnmet TopologySpreadUnmet HostPortTaken SchedulingGated SchedulerAbsent Unschedulable
apiVersion: v1
kind: Pod
metadata: {name: flexible}
spec:
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: zone, operator: Exists}]}}]}}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/stranded late NodeNotReady Node/dead 3 pods
apiVersion: apps/v1
kind: Deployment
metadata: {name: stranded}
spec:
  replicas: 3
  selector: {matchLabels: {app: stranded}}
  template:
    metadata: {labels: {app: stranded}}
    spec:
      nodeName: dead
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> DaemonSet/nowhere DaemonSetPlacesNothing . disk=nvme
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nowhere}
spec:
  selector: {matchLabels: {app: nowhere}}
  template:
    metadata: {labels: {app: nowhere}}
    spec:
      nodeSelector: {disk: nvme}
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> DaemonSet/agent not DaemonSetPlacesNothing
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/no-claim ClaimMissing PersistentVolumeClaim/bond "bound
apiVersion: v1
kind: Pod
metadata: {name: no-claim}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: bond}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> StatefulSet/no-class StorageClassMissing StorageClass/manuel "manual
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: no-class}
spec:
  serviceName: no-class
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: manuel, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  selector: {matchLabels: {app: no-class}}
  template:
    metadata: {labels: {app: no-class}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Service/no-class StorageClassMissing StorageClass/manuel does not exist
apiVersion: v1
kind: Service
metadata: {name: no-class}
spec: {clusterIP: None, selector: {app: no-class}}
---
#> PersistentVolume/small not VolumeReleased
apiVersion: v1
kind: PersistentVolume
metadata: {name: small}
spec: {storageClassName: manual, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/small, type: DirectoryOrCreate}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: snug}
spec: {storageClassName: snug, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/snug, type: DirectoryOrCreate}}
---
#> PersistentVolumeClaim/too-big ClaimUnbound . 50Gi.*1Gi
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: too-big}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}, storageClassName: manual}
---
#> PersistentVolumeClaim/shared ClaimUnbound . ReadWriteMany
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}, storageClassName: manual}
---
#> PersistentVolumeClaim/classless ClaimUnbound . default
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: classless}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
#> PersistentVolumeClaim/unserved late ClaimUnbound . disk.csi.example.com
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unserved}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: cloud}
---
#> PersistentVolumeClaim/unused not ClaimUnbound
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unused}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: lazy}
---
#> PersistentVolumeClaim/bound not StorageClassMissing ClaimLost
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: snug}
---
#> Pod/stored later not ClaimMissing VolumeUnreachable
apiVersion: v1
kind: Pod
metadata: {name: stored}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: bound}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: far}
spec: {storageClassName: far, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/far, type: DirectoryOrCreate}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [south]}]}]}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: far}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: far}
---
#> Pod/far later VolumeUnreachable PersistentVolume/far zone
apiVersion: v1
kind: Pod
metadata: {name: far}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: far}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: doomed}
spec: {storageClassName: doomed, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/doomed, type: DirectoryOrCreate}}
---
#> PersistentVolumeClaim/lost later ClaimLost . doomed
#$ kubectl wait --for=jsonpath={.status.phase}=Bound pvc/lost --timeout=90s
#$ kubectl delete pv doomed --wait=false
#$ kubectl patch pv doomed -p '{"metadata":{"finalizers":null}}'
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: lost}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: doomed}
---
#> PersistentVolume/released info VolumeReleased . Released
apiVersion: v1
kind: PersistentVolume
metadata: {name: released}
spec: {storageClassName: old, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/released, type: DirectoryOrCreate}, claimRef: {namespace: scheduling, name: gone, uid: 00000000-0000-0000-0000-000000000001}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: sole}
spec: {storageClassName: sole, capacity: {storage: 1Gi}, accessModes: [ReadWriteOncePod], csi: {driver: disk.csi.example.com, volumeHandle: sole}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: sole}
spec: {accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}, storageClassName: sole}
---
apiVersion: v1
kind: Pod
metadata: {name: first-user}
spec:
  nodeName: tainted
  volumes: [{name: data, persistentVolumeClaim: {claimName: sole}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/second-user late Unschedulable . ReadWriteOncePod
apiVersion: v1
kind: Pod
metadata: {name: second-user}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: sole}}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], volumeMounts: [{name: data, mountPath: /data}]}
---
#> Pod/unheard late Undetermined . undetermined
apiVersion: v1
kind: Pod
metadata: {name: unheard}
spec:
  nodeName: tainted
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Deployment/humble later Preempted . higher priority
apiVersion: apps/v1
kind: Deployment
metadata: {name: humble}
spec:
  selector: {matchLabels: {app: humble}}
  template:
    metadata: {labels: {app: humble}}
    spec:
      nodeSelector: {pool: tainted}
      tolerations: [{key: dedicated, operator: Exists}]
      terminationGracePeriodSeconds: 0
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {cpu: "3"}}}
---
#$ kubectl wait --for=condition=PodScheduled pod -l app=humble --timeout=90s
#$ kubectl scale deployment/important --replicas=1

---
apiVersion: apps/v1
kind: Deployment
metadata: {name: important}
spec:
  replicas: 0
  selector: {matchLabels: {app: important}}
  template:
    metadata: {labels: {app: important}}
    spec:
      nodeSelector: {pool: tainted}
      tolerations: [{key: dedicated, operator: Exists}]
      terminationGracePeriodSeconds: 0
      priorityClassName: routine
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], resources: {requests: {cpu: "3"}}}
