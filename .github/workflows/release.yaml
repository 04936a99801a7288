name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  test:
    uses: ./.github/workflows/test.yaml

  build:
    strategy:
      matrix:
        # The oldest Linux, because the plugin needs at least the glibc that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Test and build
        run: |
          packages=(--workspace)
          [[ $RUNNER_OS == Linux ]] || packages+=(--exclude countersign-operator --exclude countersign-e2e)
          cargo test --locked "${packages[@]}"
          cargo build --locked --release "${packages[@]}"
      - run: IMAGE=ghcr.io/$(tr "[:upper:]" "[:lower:]" <<<"$GITHUB_REPOSITORY") deploy/dist.sh platform target/release dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Push the image and the chart, and publish the files
        run: |
          version=${GITHUB_REF_NAME#v}
          export IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}
          PATH=$(e2e/scripts/tools.sh helm):$PATH
          deploy/dist.sh finish dist
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "dist/countersign-image-$version-$arch.tar"
            docker tag "$IMAGE:$version" "$IMAGE:$version-$arch"
            docker push "$IMAGE:$version-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$version" "$IMAGE:$version"-{amd64,arm64}
          helm push "dist/countersign-$version.tgz" "oci://$IMAGE/charts"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
