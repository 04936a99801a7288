#!/usr/bin/env bash
# Prints the chart as one manifest, for `kubectl apply`. Takes helm's flags, such as --set.
set -euo pipefail

cat <<END
# Generated from charts/countersign by \`make generate\`.
apiVersion: v1
kind: Namespace
metadata:
  name: countersign-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
END
helm template countersign "$(dirname "$0")/../charts/countersign" --namespace countersign-system \
  --kube-version 1.30.0 --set image.tag=dev "$@" | sed '/^# Source:/d; /^$/d'
