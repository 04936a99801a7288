#!/usr/bin/env bash
# What the benchmarks compare with: the answers as an agent gets them from kubectl and jq.
#
#   baseline.sh status
#   baseline.sh security
#   baseline.sh diagnose NAMESPACE DEPLOYMENT [logs]
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# FILE ARGUMENT...: in the background, so that independent calls overlap.
save() {
  kubectl get "${@:2}" --output json >"$1" &
  calls+=($!)
}

saved() {
  local call
  for call in "${calls[@]}"; do wait "$call"; done
  calls=()
}

status() {
  save nodes nodes
  save pods pods --all-namespaces
  saved
  jq -r '.items[] | select(all(.status.conditions[]; .type != "Ready" or .status != "True")) | .metadata.name' nodes
  jq -r '.items[] | select(any(.status.containerStatuses[]?; .ready == false)) | .metadata.name' pods
}

security() {
  save rights roles,clusterroles,rolebindings,clusterrolebindings --all-namespaces
  save pods pods --all-namespaces
  saved
  jq -r '.items[] | select(any(.rules[]?.verbs[]; . == "*")) | .metadata.name' rights
  jq -r '.items[] | select(any(.spec.containers[]; .securityContext.privileged)) | .metadata.name' pods
}

diagnose() {
  local selector
  save deployment --namespace "$1" "deployment/$2"
  save events --namespace "$1" events
  saved
  selector=$(jq -r '[.spec.selector.matchLabels | to_entries[] | .key + "=" + .value] | join(",")' deployment)
  save pods --namespace "$1" replicasets,pods --selector "$selector"
  save services --namespace "$1" services
  saved
  jq -c '.items[] | .metadata.name as $pod | .status.containerStatuses[]? | select(.ready == false) | {$pod, state}' pods
  if [[ ${3:-} == logs ]]; then kubectl logs --namespace "$1" --selector "$selector" --all-containers --tail 200; fi
}

calls=()
case ${1:-} in
  status | security | diagnose) "$@" ;;
  *)
    echo "usage: $0 status | security | diagnose NAMESPACE DEPLOYMENT [logs]" >&2
    exit 2
    ;;
esac
