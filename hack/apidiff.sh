#!/usr/bin/env bash
# Compares the exported API of the work tree with that of a commit, and fails on a break that CHANGELOG.md does not
# name. It must name the package and the identifier in backquotes, as in `builder.Builder.Owns`.
set -euo pipefail
cd "$(dirname "$0")/.."

export GOWORK=off
apidiff=$PWD/bin/apidiff
if ! base=$(git rev-parse --quiet --verify "${1:-}^{commit}"); then
	echo "apidiff: BASE \"${1:-}\" is not a commit: name the last release, as in make apidiff BASE=v0.1.0" >&2
	exit 2
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/base"
git archive "$base" | tar -x -C "$scratch/base"

# Both sides are loaded with the release's dependencies. Otherwise, a type that upstream has moved looks like our break.
cp "$scratch/base/go.mod" "$scratch/base/go.sum" "$scratch"
GOFLAGS="$(go env GOFLAGS) -mod=mod -modfile=$scratch/go.mod"
export GOFLAGS

# library lists the packages of the module in a folder that its users may import.
library() {
	go -C "$1" list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... |
		awk '/./ && !/\/(internal|examples)(\/|$)/'
}
library "$scratch/base" >"$scratch/old"
library . >"$scratch/new"

# broken lists the names in the incompatible changes of a report, each after its package.
broken() {
	sed -nE '/^Incompatible changes:/,/^Compatible changes:/s/^- //p' |
		sed -E "s/^package removed$/$1/; t; s/[:,].*//; s/\[[^]]*\]|[()*]//g; s/^/$1./" | sort -u
}

status=0
for package in $(sort -u "$scratch/old" "$scratch/new"); do
	if ! grep -qxF "$package" "$scratch/old"; then
		report="Compatible changes:"$'\n'"- package added"
	elif ! grep -qxF "$package" "$scratch/new"; then
		report="Incompatible changes:"$'\n'"- package removed"
	else
		(cd "$scratch/base" && "$apidiff" -w "$scratch/api" "$package")
		report=$("$apidiff" "$scratch/api" "$package")
	fi
	echo "$package: ${report:-no change}"
	for name in $(broken "${package##*/}" <<<"$report"); do # apidiff itself exits with 0 on a break
		if ! grep -qF "\`$name\`" CHANGELOG.md; then
			echo "apidiff: the change of \`$name\` breaks users of $1: undo it, or give the upgrade step in CHANGELOG.md" >&2
			status=1
		fi
	done
done
exit $status
