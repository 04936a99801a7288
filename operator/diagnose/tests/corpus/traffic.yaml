# Services, Ingresses, routes, policies, and the clients that depend on them.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, tier: front}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{name: http, containerPort: 8080}]}
---
#> Service/web not SelectorMatchesNothing PortMismatch TrafficBlocked
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}
---
#> Service/mislabelled SelectorMatchesNothing . tier=frontend.*tier=front
apiVersion: v1
kind: Service
metadata: {name: mislabelled}
spec: {selector: {app: web, tier: frontend}, ports: [{port: 80, targetPort: 8080}]}
---
#> Service/named PortMismatch . https
apiVersion: v1
kind: Service
metadata: {name: named}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: https}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: probed}
spec:
  selector: {matchLabels: {app: probed}}
  template:
    metadata: {labels: {app: probed}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"], ports: [{containerPort: 8080}], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 5}}
---
#> Service/numbered later PortMismatch . 3000.*8080
apiVersion: v1
kind: Service
metadata: {name: numbered}
spec: {selector: {app: probed}, ports: [{port: 80, targetPort: 3000}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"]}
---
#> Service/undeclared not PortMismatch
apiVersion: v1
kind: Service
metadata: {name: undeclared}
spec: {selector: {app: plain}, ports: [{port: 80, targetPort: 8080}]}
---
#> Service/unbalanced late info LoadBalancerPending . address
apiVersion: v1
kind: Service
metadata: {name: unbalanced}
spec: {type: LoadBalancer, selector: {app: plain}, ports: [{port: 8080}]}
---
#> Service/balanced not LoadBalancerPending
#$ kubectl patch service balanced --subresource status -p '{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.1"}]}}}'
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec: {type: LoadBalancer, selector: {app: plain}, ports: [{port: 8080}]}
---
#> Service/external not SelectorMatchesNothing
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: ExternalName, externalName: db.example.com}
---
#> Service/manual not SelectorMatchesNothing
apiVersion: v1
kind: Service
metadata: {name: manual}
spec: {ports: [{port: 80}]}
---
#> Deployment/asleep not RolloutStuck
apiVersion: apps/v1
kind: Deployment
metadata: {name: asleep}
spec:
  replicas: 0
  selector: {matchLabels: {app: asleep}}
  template:
    metadata: {labels: {app: asleep}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Service/asleep not SelectorMatchesNothing ScaledToZero
apiVersion: v1
kind: Service
metadata: {name: asleep}
spec: {selector: {app: asleep}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo \"FATAL: data directory has the wrong owner\"; exit 1"]}
---
#> Service/store CrashLoop Deployment/store wrong owner
apiVersion: v1
kind: Service
metadata: {name: store}
spec: {selector: {app: store}, ports: [{port: 5432}]}
---
#> Deployment/client later CrashLoop Deployment/store wrong owner
apiVersion: apps/v1
kind: Deployment
metadata: {name: client}
spec:
  selector: {matchLabels: {app: client}}
  template:
    metadata: {labels: {app: client}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "wget -qO- http://store:5432 || { echo \"cannot connect to store:5432\"; exit 1; }"]}
---
#> Deployment/by-address later CrashLoop Deployment/store wrong owner
apiVersion: apps/v1
kind: Deployment
metadata: {name: by-address}
spec:
  selector: {matchLabels: {app: by-address}}
  template:
    metadata: {labels: {app: by-address}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "wget -qO- $URL"], env: [{name: URL, value: "http://store.traffic.svc.cluster.local:5432"}]}
---
#> Deployment/tolerant later SelectorMatchesNothing Service/mislabelled tier
apiVersion: apps/v1
kind: Deployment
metadata: {name: tolerant}
spec:
  selector: {matchLabels: {app: tolerant}}
  template:
    metadata: {labels: {app: tolerant}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "while true; do wget -qO- http://mislabelled; sleep 10; done"]}
---
#> Deployment/lonely late ScaledToZero Deployment/asleep zero
apiVersion: apps/v1
kind: Deployment
metadata: {name: lonely}
spec:
  selector: {matchLabels: {app: lonely}}
  template:
    metadata: {labels: {app: lonely}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "wget -qO- http://asleep"]}
---
#> Deployment/misspelt later ServiceMissing . "web
apiVersion: apps/v1
kind: Deployment
metadata: {name: misspelt}
spec:
  selector: {matchLabels: {app: misspelt}}
  template:
    metadata: {labels: {app: misspelt}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "wget -qO- http://wbe"]}
---
#> Deployment/off-by-port later PortMismatch . 8080
apiVersion: apps/v1
kind: Deployment
metadata: {name: off-by-port}
spec:
  selector: {matchLabels: {app: off-by-port}}
  template:
    metadata: {labels: {app: off-by-port}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "timeout 3 wget -qO- http://web:8080 || { echo \"timed out connecting to web:8080\"; exit 1; }"]}
---
#> Pod/waits later ServiceMissing . does not exist
apiVersion: v1
kind: Pod
metadata: {name: waits}
spec:
  initContainers: [{name: wait, image: "busybox:1.36", command: [sh, -c, "until nslookup queue.traffic.svc.cluster.local; do echo waiting for queue; sleep 10; done"]}]
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> Pod/outside later CrashLoop . api.example.com
apiVersion: v1
kind: Pod
metadata: {name: outside}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "wget -qO- http://api.example.com"]}
---
#> Pod/resolver later DnsBroken . dnsPolicy
apiVersion: v1
kind: Pod
metadata: {name: resolver}
spec:
  dnsPolicy: None
  dnsConfig: {nameservers: [127.0.0.9]}
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "timeout 3 wget -qO- http://web || { echo \"lookup web: no such host\"; exit 1; }"]}
---
#> Deployment/content not DnsBroken TrafficBlocked
apiVersion: apps/v1
kind: Deployment
metadata: {name: content}
spec:
  selector: {matchLabels: {app: content}}
  template:
    metadata: {labels: {app: content}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "while true; do wget -qO- http://web; sleep 10; done"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: vault}
spec:
  selector: {matchLabels: {app: vault}}
  template:
    metadata: {labels: {app: vault}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "echo ok >/tmp/index.html; trap exit TERM; httpd -f -p 8080 -h /tmp & wait"]}
---
#> Service/vault TrafficBlocked NetworkPolicy/vault role=trusted
apiVersion: v1
kind: Service
metadata: {name: vault}
spec: {selector: {app: vault}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: vault}
spec: {podSelector: {matchLabels: {app: vault}}, ingress: [{from: [{podSelector: {matchLabels: {role: trusted}}}]}]}
---
#> Deployment/stranger later TrafficBlocked NetworkPolicy/vault role=trusted
apiVersion: apps/v1
kind: Deployment
metadata: {name: stranger}
spec:
  selector: {matchLabels: {app: stranger}}
  template:
    metadata: {labels: {app: stranger}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], env: [{name: VAULT_URL, value: "http://vault"}]}
---
#> Deployment/friend not TrafficBlocked
apiVersion: apps/v1
kind: Deployment
metadata: {name: friend}
spec:
  selector: {matchLabels: {app: friend}}
  template:
    metadata: {labels: {app: friend, role: trusted}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], env: [{name: VAULT_URL, value: "http://vault"}]}
---
#> Deployment/muted later DnsBroken NetworkPolicy/muted 53
apiVersion: apps/v1
kind: Deployment
metadata: {name: muted}
spec:
  selector: {matchLabels: {app: muted}}
  template:
    metadata: {labels: {app: muted}}
    spec:
      containers:
      - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"], env: [{name: WEB_URL, value: "http://web"}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: muted}
spec: {podSelector: {matchLabels: {app: muted}}, policyTypes: [Egress], egress: [{to: [{podSelector: {matchLabels: {app: web}}}]}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: sealed}
---
#> sealed/NetworkPolicy/deny not TrafficBlocked PolicySelectsNothing
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny, namespace: sealed}
spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
---
#> sealed/Pod/batch not TrafficBlocked DnsBroken
apiVersion: v1
kind: Pod
metadata: {name: batch, namespace: sealed}
spec:
  containers:
  - {name: app, image: "busybox:1.36", command: [sh, -c, "sleep 9999"]}
---
#> NetworkPolicy/idle info PolicySelectsNothing . app=nobody
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: idle}
spec: {podSelector: {matchLabels: {app: nobody}}}
---
#> Ingress/good not IngressClassMissing ServiceMissing PortMismatch
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: good}
spec:
  ingressClassName: edge
  rules:
  - {host: good.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}
---
#> Ingress/cloud not IngressClassMissing
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: cloud}
spec:
  ingressClassName: gce
  rules:
  - {host: cloud.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}
---
#> Ingress/no-class IngressClassMissing IngressClass/egde "edge
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: no-class}
spec:
  ingressClassName: egde
  rules:
  - {host: no-class.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}
---
#> Ingress/no-service ServiceMissing Service/web-svc "web
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: no-service}
spec:
  ingressClassName: edge
  rules:
  - {host: no-service.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web-svc, port: {number: 80}}}}]}}
---
#> Ingress/no-port PortMismatch . 8443
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: no-port}
spec:
  ingressClassName: edge
  rules:
  - {host: no-port.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8443}}}}]}}
---
#> Ingress/down CrashLoop Deployment/store wrong owner
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: down}
spec:
  ingressClassName: edge
  rules:
  - {host: down.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: store, port: {number: 5432}}}}]}}
---
#> GatewayClass/mesh not ConditionFailing
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: mesh}
spec: {controllerName: example.com/mesh}
status: {conditions: [{type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2024-01-01T00:00:00Z"}]}
---
#> Gateway/door not GatewayClassMissing
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec: {gatewayClassName: mesh, listeners: [{name: http, port: 80, protocol: HTTP}]}
status: {conditions: [{type: Programmed, status: "True", reason: Programmed, message: "", lastTransitionTime: "2024-01-01T00:00:00Z"}]}
---
#> Gateway/classless GatewayClassMissing GatewayClass/mash "mesh
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: classless}
spec: {gatewayClassName: mash, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
#> Gateway/unplugged ConditionFailing . no address
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: unplugged}
spec: {gatewayClassName: mesh, listeners: [{name: http, port: 80, protocol: HTTP}]}
status: {conditions: [{type: Programmed, status: "False", reason: AddressNotAssigned, message: "no address is free", lastTransitionTime: "2024-01-01T00:00:00Z"}]}
---
#> HTTPRoute/good not GatewayMissing RouteRefused
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: good}
spec: {parentRefs: [{name: door}], rules: [{backendRefs: [{name: web, port: 80}]}]}
---
#> HTTPRoute/no-gateway GatewayMissing Gateway/doors "door
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: no-gateway}
spec: {parentRefs: [{name: doors}], rules: [{backendRefs: [{name: web, port: 80}]}]}
---
#> HTTPRoute/no-port PortMismatch . 81
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: no-port}
spec: {parentRefs: [{name: door}], rules: [{backendRefs: [{name: web, port: 81}]}]}
---
#> sealed/HTTPRoute/foreign RouteRefused . namespace
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: foreign, namespace: sealed}
spec: {parentRefs: [{name: door, namespace: traffic}], rules: [{backendRefs: [{kind: Bucket, name: files}]}]}
---
#> Database/sick ConditionFailing . replica lag
apiVersion: example.com/v1
kind: Database
metadata: {name: sick}
status: {conditions: [{type: Ready, status: "False", reason: Lagging, message: "replica lag is 900 s", lastTransitionTime: "2024-01-01T00:00:00Z"}]}
---
#> Database/well not ConditionFailing
apiVersion: example.com/v1
kind: Database
metadata: {name: well}
status: {conditions: [{type: Ready, status: "True", reason: Up, message: "", lastTransitionTime: "2024-01-01T00:00:00Z"}, {type: Degraded, status: "False", reason: Up, message: "", lastTransitionTime: "2024-01-01T00:00:00Z"}]}
