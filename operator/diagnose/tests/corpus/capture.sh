#!/usr/bin/env bash
# Records what a real cluster makes of the manifests in this folder. Use a throwaway cluster with one node.
#
#   capture.sh stage        apply every manifest, each in the namespace of its file's name
#   capture.sh save FILE    write objects, events and logs as gzipped JSON
#   capture.sh              stage, then save early.json.gz, middle.json.gz and late.json.gz here
#
# CORPUS=tricky takes that folder, of which only the late capture is kept.
set -euo pipefail
HERE=$(readlink -f "${CORPUS:-$(dirname "$0")}")
KINDS=ns,nodes,pods,deploy,rs,sts,ds,controllerrevisions,jobs,cronjobs,svc,endpointslices,ingress,ingressclasses,netpol
KINDS+=,cm,sa,pvc,pv,sc,priorityclasses,runtimeclasses,quota,limitranges,hpa,pdb,events,apiservices,roles,rolebindings
KINDS+=,validatingwebhookconfigurations,mutatingwebhookconfigurations

apply() { # FILE
  local namespace
  namespace=$(basename "${1%%.*}")
  kubectl create namespace "$namespace" --dry-run=client -o yaml | kubectl apply -f -
  kubectl wait -n "$namespace" --for=create serviceaccount/default
  kubectl config view --raw --minify -o json | jq ".contexts[0].context.namespace = \"$namespace\"" >"$WORK/config"
  kubectl --kubeconfig "$WORK/config" apply --server-side -f "$1"
  # What a manifest cannot say, such as a status or a deletion, stands in it after `#$`.
  sed -n 's/^#\$ //p' "$1" | KUBECONFIG=$WORK/config bash -e
}

stage() {
  local file
  cd "$HERE"
  for file in *.before.yaml; do apply "$file"; done
  for file in *.yaml; do [[ $file == *.before.yaml ]] || apply "$file"; done
} >/dev/null

save() { # FILE
  local custom now
  custom=$(kubectl get crd -o json | jq -j '.items[].metadata.name | select(endswith("countersign.dev") | not) | ",\(.)"')
  kubectl proxy --unix-socket "$WORK/api" >/dev/null &
  PROXY=$!
  kubectl get "$KINDS$custom" -A -o json >"$WORK/objects"
  now=$(date -u +%FT%TZ)
  mkdir "$WORK/logs"
  jq -r --arg to "$WORK/logs" '.items[] | select(.kind == "Pod") | .metadata as $pod
    | (.status.containerStatuses[]?, .status.initContainerStatuses[]?) | .name as $name
    | (select(.containerID) | false), (select(.lastState.terminated) | true)
    | "url = \"http://localhost/api/v1/namespaces/\($pod.namespace)/pods/\($pod.name)/log?container=\($name)&previous=\(.)&tailLines=1000\"",
      "output = \"\($to)/\($pod.namespace)_\($pod.name)_\($name)_\(.)\""' "$WORK/objects" >"$WORK/urls"
  curl --silent --fail --parallel --parallel-max 8 --max-time 30 --unix-socket "$WORK/api" --config "$WORK/urls" 2>/dev/null || true
  kill "$PROXY"
  (cd "$WORK/logs" && for file in *; do jq -Rs --arg key "${file//_//}" '{($key): .}' "$file"; done) >"$WORK/texts"
  jq -c --arg now "$now" --slurpfile logs "$WORK/texts" '{capturedAt: $now, logs: ($logs | add), items: [.items[]
    | select(.metadata.name != "kube-root-ca.crt") | del(.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"])]}' \
    "$WORK/objects" | gzip -9n >"$1"
  rm -rf "$WORK/logs" "$WORK/api"
}

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
case ${1:-} in
  stage) stage ;;
  save) save "$2" ;;
  *)
    stage
    sleep 20 && save "$HERE/early.json.gz"
    sleep 45 && save "$HERE/middle.json.gz"
    sleep 100 && save "$HERE/late.json.gz"
    ;;
esac
