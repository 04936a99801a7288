#!/usr/bin/env bash
# Makes sure that the named tools can be run, and prints the folder to put first on PATH.
# What is missing is fetched at a pinned version, from conda-forge if micromamba is there.
#
#   tools.sh kubectl helm kind node jq tmux faketime npm shellcheck prometheus promtool actionlint cargo-deny
#
# `node` stands for all that the local cluster needs.
set -euo pipefail

kubernetes=${CLUSTER_VERSION:-1.34.3}
helm=4.2.0 kind=0.31.0
cache=${CLUSTER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/countersign/tools}
bin=$cache/$kubernetes/bin
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
mkdir -p "$bin"
PATH=$bin:$PATH

fail() {
  echo "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

from_conda() { # PACKAGE=VERSION PROGRAM...
  local prefix=$cache/packages/${1/=/-} program
  has micromamba || fail "$2 is missing. Install $1 on PATH, or install micromamba (https://mamba.readthedocs.io) to have it fetched."
  echo "Fetching $1" >&2
  [[ -x $prefix/bin/$2 ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1" >&2
  for program in "${@:2}"; do ln -sf "$prefix/bin/$program" "$bin/"; done
}

# A release that its makers publish needs no package manager.
from_conda_or() { # URL PACKAGE=VERSION PROGRAM
  if has micromamba; then
    from_conda "$2" "$3"
    return
  fi
  echo "Fetching $1" >&2
  curl --fail --silent --show-error --location --output "$bin/$3.part" "$1" || fail "$3 is missing. Install $2 on PATH."
  if [[ $1 == *.tar.gz ]]; then
    tar -xzf "$bin/$3.part" -C "$bin" --strip-components 1 "$os-$arch/$3"
  else
    install -m 755 "$bin/$3.part" "$bin/$3"
  fi
  rm "$bin/$3.part"
}

from_debian() {
  dpkg --status "$@" &>/dev/null && return
  if [[ $EUID != 0 ]] || ! has apt-get; then fail "Install $*."; fi
  echo "Installing $*" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# conda-forge lacks promtool, and installing the Debian package may start a Prometheus server.
unpack_prometheus() ( # PROGRAM
  has apt-get || fail "$1 is missing. Install Prometheus on PATH."
  echo "Fetching $1" >&2
  mkdir -p "$cache/packages/$1"
  cd "$cache/packages/$1"
  [[ $EUID != 0 ]] || apt-get update -qq >&2
  apt-get download -qq "$1" &>/dev/null || apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus >&2
  dpkg --extract ./*.deb .
  ln -sf "$PWD/usr/bin/$1" "$bin/"
)

# The library that skews a process's clock, linked beside the programs.
link_faketime() {
  local libraries=(/usr/lib{,/*}/faketime/libfaketimeMT.so.1) library
  for library in "${libraries[@]}"; do
    if [[ -e $library ]]; then
      ln -sf "$library" "$bin/libfaketime.so"
      return
    fi
  done
  from_debian libfaketime
  ln -sf /usr/lib/*/faketime/libfaketimeMT.so.1 "$bin/libfaketime.so"
}

node() {
  if [[ $EUID != 0 ]] || ! has apt-get; then
    fail "No Docker engine answers. Start one, for kind; or run as root on Debian, for a cluster without Docker."
  fi
  [[ $(kube-apiserver --version 2>/dev/null) == *"v$kubernetes"* ]] ||
    from_conda "kubernetes-server=$kubernetes" kube-{apiserver,controller-manager,scheduler,proxy} kubelet
  has etcd || from_conda etcd=3.4.16 etcd
  has coredns || from_conda coredns=1.8.4 coredns
  from_debian busybox-static conntrack containerd containernetworking-plugins iproute2 iptables openssl procps runc socat tini
}

for tool; do
  case $tool in
    node) node ;;
    kubectl) has kubectl || from_conda_or "https://dl.k8s.io/release/v$kubernetes/bin/$os/$arch/kubectl" "kubernetes-client=$kubernetes" kubectl ;;
    helm) [[ $(helm version --short 2>/dev/null) == v4.* ]] || from_conda_or "https://get.helm.sh/helm-v$helm-$os-$arch.tar.gz" "kubernetes-helm=$helm" helm ;;
    kind) has kind || from_conda_or "https://kind.sigs.k8s.io/dl/v$kind/kind-$os-$arch" "kubernetes-kind=$kind" kind ;;
    jq | tmux) has "$tool" || from_debian "$tool" ;;
    faketime) link_faketime ;;
    npm) has npm || from_conda nodejs=22 node npm ;;
    shellcheck) has shellcheck || from_conda shellcheck=0.11.0 shellcheck ;;
    prometheus | promtool) has "$tool" || unpack_prometheus "$tool" ;;
    actionlint) has actionlint || from_conda actionlint=1.7.12 actionlint ;;
    cargo-deny) has cargo-deny || from_conda cargo-deny=0.19.0 cargo-deny ;;
    *) fail "tools.sh does not know $tool" ;;
  esac
done
echo "$bin"
