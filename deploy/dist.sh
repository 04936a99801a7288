#!/usr/bin/env bash
# Packs a release. Run it from the repository's root.
#
#   dist.sh platform PROGRAMS OUT   this machine's plugin archive and, on Linux, its image
#   dist.sh finish OUT              the chart, the manifest, the krew manifest and the checksums
#
# IMAGE is the repository that the image will be pushed to; RELEASE_URL is where the files will be served.
set -euo pipefail

version=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
image=${IMAGE:-countersign}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

sha256() { if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

plugin_for() { if [[ $1 == windows ]]; then echo kubectl-countersign.exe; else echo kubectl-countersign; fi; }

platform() {
  local host os arch=amd64
  host=$(rustc --print host-tuple)
  os=$(grep -Eo 'linux|darwin|windows' <<<"$host")
  [[ $host != aarch64-* ]] || arch=arm64
  mkdir -p "$2"
  cp LICENSE "$1/$(plugin_for "$os")" "$work"
  tar -C "$work" -cz LICENSE "$(plugin_for "$os")" >"$2/kubectl-countersign-$version-$os-$arch.tar.gz"
  [[ $os != linux ]] ||
    "$1/e2e" image --name "$image:$version" "$1/countersign-operator" "$2/countersign-image-$version-$arch.tar"
}

krew() {
  local archive os arch
  cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: countersign
spec:
  version: v$version
  shortDescription: Find faults and sign an agent's fixes
  description: Investigates a cluster, and lets a person read and sign the changes that an AI agent proposes.
  platforms:
END
  for archive in kubectl-countersign-*.tar.gz; do
    IFS=-. read -r os arch _ <<<"${archive#"kubectl-countersign-$version-"}"
    cat <<END
    - selector: {matchLabels: {os: $os, arch: $arch}}
      uri: ${RELEASE_URL:-file://$PWD}/$archive
      sha256: $(sha256 "$archive" | cut -d' ' -f1)
      bin: $(plugin_for "$os")
END
  done
}

finish() {
  cp -R charts/countersign "$work"
  sed "s|^  repository: countersign\$|  repository: $image|" charts/countersign/values.yaml >"$work/countersign/values.yaml"
  helm package "$work/countersign" --version "$version" --app-version "$version" --destination "$1"
  deploy/render.sh --set "image.repository=$image,image.tag=$version" >"$1/install.yaml"
  cd "$1"
  krew >countersign.yaml
  shopt -s nullglob
  sha256 -- *.tar *.tar.gz *.tgz *.yaml >SHA256SUMS
}

case ${1:-} in
  platform | finish) "$@" ;;
  *)
    echo "usage: $0 platform PROGRAMS OUT | finish OUT" >&2
    exit 2
    ;;
esac
