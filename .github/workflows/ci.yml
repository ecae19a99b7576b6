name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: lint, go: 1.26.x}
          - {target: apidiff, go: 1.26.x}
          - {target: test-alerts, go: 1.26.x}
          - {target: test, go: 1.25.x}
          - {target: test-newest, go: 1.26.x}
          - {target: test-install, go: 1.26.x}
          - {target: test-server KUBERNETES_VERSION=1.35, go: 1.26.x}
          - {target: test-server KUBERNETES_VERSION=1.36, go: 1.26.x}
          - {target: test-server KUBERNETES_VERSION=1.37, go: 1.26.x}
          - {target: test-server KUBERNETES_VERSION=1.38, go: 1.27.x}
          - {target: test-vet, go: 1.27.x} # Some of its cases need the newest syntax.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # make apidiff reads the last release from the history
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
      # Only conda-forge has kube-controller-manager, which the garbage collector's tests need.
      - uses: mamba-org/setup-micromamba@v2
      - run: make ${{ matrix.target }}
