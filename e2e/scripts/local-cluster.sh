#!/usr/bin/env bash
# A one-node Kubernetes cluster for machines without Docker. Run it as root in the cluster's folder.
#
# All of it runs in new network, mount and PID namespaces. Nothing in it can reach out, only the API
# is relayed to 127.0.0.1, and it ends with its first process.
#
#   up PORT               start, and write ./kubeconfig
#   down PORT             stop
#   on-node COMMAND...    run a command where pod and Service addresses work
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

node=node-1 address=10.244.0.1 pods=10.244.0.0/22 services=10.96.0.0/16

certificate() { # NAME SUBJECT [OPTION...]
  openssl req -x509 -days 30 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
    -keyout "$1.key" -out "$1.crt" -subj "$2" "${@:3}"
}

client_config() { # PORT
  cat <<END
apiVersion: v1
kind: Config
current-context: admin
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$1", certificate-authority-data: $(base64 -w0 ca.crt)}}]
users: [{name: admin, user: {client-certificate-data: $(base64 -w0 admin.crt), client-key-data: $(base64 -w0 admin.key)}}]
contexts: [{name: admin, context: {cluster: test, user: admin}}]
END
}

credentials() { # PORT
  local leaf=(-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE)
  certificate ca /CN=countersign-test
  certificate admin /O=system:masters/CN=admin "${leaf[@]}"
  certificate api /CN=kube-apiserver "${leaf[@]}" \
    -addext "subjectAltName=DNS:kubernetes.default.svc,IP:10.96.0.1,IP:$address,IP:127.0.0.1"
  openssl genrsa -out tokens.key 2048
  client_config "$1" >kubeconfig
  client_config 6443 >inner.kubeconfig
}

# A machine that is itself a container may not lower OOM scores, so nothing here asks to.
settings() { # PORT
  mkdir cni
  cat >cni/pods.conflist <<END
{"name": "pods", "cniVersion": "1.0.0", "plugins": [{
  "type": "bridge", "bridge": "pods", "hairpinMode": true, "isDefaultGateway": true,
  "ipam": {"type": "host-local", "dataDir": "$PWD/addresses", "subnet": "$pods"}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  cni.bin_dir = "/usr/lib/cni"
  cni.conf_dir = "$PWD/cni"
  disable_apparmor = true
  disable_hugetlb_controller = true
  restrict_oom_score_adj = true
  sandbox_image = "countersign.test/pause:1"
END
  cat >kubelet.yaml <<END
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication: {x509: {clientCAFile: "$PWD/ca.crt"}}
cgroupRoot: /countersign-$1
clusterDNS: [$address]
clusterDomain: cluster.local
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
maxPods: 250
oomScoreAdj: 0
resolvConf: ""
END
  printf 'cluster.local {\n kubernetes {\n kubeconfig inner.kubeconfig admin\n }\n}\n. {\n template ANY ANY {\n rcode NXDOMAIN\n }\n}\n' >Corefile
}

isolate() { # PORT
  hostname $node
  ip link set lo up
  ip link add pods up type bridge
  ip address add $address/22 dev pods
  ip route add $services dev pods
  echo 1 >/proc/sys/net/ipv4/ip_forward

  local path copy
  mount --make-rshared /
  for path in etcd /run /var/lib/cni /var/lib/kubelet /var/log; do
    mkdir -p $path
    mount -t tmpfs none $path
  done
  # The kubelet insists on writing these, which would change the whole machine.
  for path in /proc/sys/{kernel/{keys/root_max{bytes,keys},panic,panic_on_oops},vm/{overcommit_memory,panic_on_oom}}; do
    copy=$(mktemp -p /run)
    cat "$path" >"$copy"
    mount --bind "$copy" "$path"
  done
  # One hierarchy under cgroup v2, one for each controller under v1.
  if [[ -e /sys/fs/cgroup/cgroup.procs ]]; then
    mkdir -p "/sys/fs/cgroup/countersign-$1"
  else
    for path in /sys/fs/cgroup/*/cgroup.procs; do mkdir -p "${path%/*}/countersign-$1"; done
  fi
}

keep_running() {
  while true; do
    "$@" &>>"$1.log" || sleep 1
  done &
}

boot() { # PORT
  isolate "$1"
  local client=(--kubeconfig inner.kubeconfig)
  keep_running containerd --config containerd.toml
  keep_running etcd --data-dir etcd/data --quota-backend-bytes 8000000000
  keep_running socat UNIX-LISTEN:api.sock,unlink-early,fork,backlog=256 TCP:127.0.0.1:6443,nodelay
  keep_running kube-apiserver --advertise-address $address --allow-privileged --authorization-mode Node,RBAC \
    --client-ca-file ca.crt --etcd-servers http://127.0.0.1:2379 --service-cluster-ip-range $services \
    --kubelet-client-certificate admin.crt --kubelet-client-key admin.key --kubelet-preferred-address-types InternalIP \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file tokens.key \
    --service-account-signing-key-file tokens.key --tls-cert-file api.crt --tls-private-key-file api.key
  until kubectl "${client[@]}" get --raw /readyz &>/dev/null; do sleep 1; done
  keep_running kube-controller-manager "${client[@]}" --leader-elect=false --kube-api-qps 200 --kube-api-burst 400 \
    --cluster-signing-cert-file ca.crt --cluster-signing-key-file ca.key --root-ca-file ca.crt \
    --service-account-private-key-file tokens.key --use-service-account-credentials
  keep_running kube-scheduler "${client[@]}" --leader-elect=false
  keep_running kubelet "${client[@]}" --config kubelet.yaml --hostname-override $node --node-ip $address
  keep_running kube-proxy "${client[@]}" --cluster-cidr $pods --hostname-override $node --masquerade-all --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-close-wait 0 --conntrack-tcp-timeout-established 0
  keep_running coredns -conf Corefile
  wait
}

detach() { # NAME COMMAND...
  setsid "${@:2}" </dev/null &>"$1.log" &
  echo $! >"$1.group"
}

up() { # PORT
  credentials "$1" 2>openssl.log
  settings "$1"
  detach relay socat "TCP-LISTEN:$1,bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=256" UNIX-CONNECT:api.sock
  detach node unshare --fork --kill-child --mount --mount-proc --net --pid --uts tini -- "$0" boot "$1"
}

down() { # PORT
  local name group
  for name in relay node; do
    group=$(cat $name.group 2>/dev/null) || continue
    # After a reboot the number may be someone else's.
    if [[ /proc/$group/cwd -ef . ]]; then kill -KILL -- "-$group"; fi
  done
  # A cgroup can go only when its processes have.
  for _ in {1..100}; do
    find /sys/fs/cgroup -ignore_readdir_race -depth -type d -regex ".*/countersign-$1\(/.*\)?" -delete 2>/dev/null && return
    sleep 0.2
  done
}

on_node() { nsenter --target "$(pgrep --parent "$(<node.group)")" --mount --net --pid --uts --wd="$PWD" "$@"; }

case ${1:-} in
  up | down | boot) "$@" ;;
  on-node) on_node "${@:2}" ;;
  *)
    echo "usage: $0 up|down|on-node; see the top of this file" >&2
    exit 2
    ;;
esac
