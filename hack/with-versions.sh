#!/usr/bin/env bash
# Runs a command with other versions of the dependencies, from a temporary module file. The tree does not change.
#
#   hack/with-versions.sh "sigs.k8s.io/controller-runtime@v0.24.1" go build ./...
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# < 2)); then
	echo 'usage: hack/with-versions.sh "module@version ..." command [argument ...]' >&2
	exit 2
fi
read -ra modules <<<"$1"
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp go.mod go.sum "$scratch"

# Through the environment, the file also reaches the go commands that tests start.
GOFLAGS="$(go env GOFLAGS) -modfile=$scratch/go.mod"
export GOFLAGS GOWORK=off
go get "${modules[@]}" 2>"$scratch/log" || { cat "$scratch/log" >&2 && exit 1; } # It names every module it raises.
go mod tidy
go list -m sigs.k8s.io/controller-runtime k8s.io/client-go
"$@"
