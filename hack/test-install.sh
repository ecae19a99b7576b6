#!/usr/bin/env bash
# Uses the work tree as a dependency of the operator in testdata/operator and of each example, outside the checkout and
# with no replace.
set -euo pipefail
cd "$(dirname "$0")/.."

export GOWORK=off LC_ALL=C # sort, join and comm must agree on the order
checkout=$PWD
module=$(go list -m)
modcache=$(go env GOMODCACHE)
scratch=$(mktemp -d)
# The build cache is keyed by path, so only the user's own module cache spares a rebuild of Kubernetes. The versions
# put there are this run's alone, so even a killed run leaves none that another would ask for.
run=v0.0.0-install-$(date +%s)-$$

forget() {
	local downloads=$modcache/cache/download/$module/@v others
	chmod -R u+w "$scratch" "$modcache/$module@$run".* 2>/dev/null || true
	rm -rf "$scratch" "$modcache/$module@$run".* "$downloads/$run".*
	if others=$(grep -svF "$run." "$downloads/list"); then
		echo "$others" >"$downloads/list"
	else
		rm -f "$downloads/list"
	fi
}
trap forget EXIT

# repo runs git on a scratch repository, free of the user's hooks and signing.
repo() {
	GIT_CONFIG_GLOBAL=/dev/null git --git-dir="$scratch/repo.git" -c user.name=test -c user.email=test@example.com "$@"
}

publish_zip() {
	local version=$1 dir=$scratch/proxy/$module/@v nested=() file
	for file in $(repo ls-tree -r --name-only HEAD | grep '/go\.mod$'); do
		nested+=(":!${file%go.mod}") # a module's zip holds no other module
	done
	mkdir -p "$dir"
	repo archive --prefix="$module@$version/" -o "$dir/$version.zip" HEAD . ${nested[@]+"${nested[@]}"}
	repo show HEAD:go.mod >"$dir/$version.mod"
	printf '{"Version":"%s"}\n' "$version" >"$dir/$version.info"
}

# The go command clones into a module cache of its own: in the user's, the tag would stay in the real URL's clone.
fetch_from_git() {
	local version=$1
	repo tag "$version"
	GOMODCACHE=$scratch/modcache GOPROXY=direct GONOSUMDB=$module GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
		GIT_CONFIG_KEY_0="url.file://$scratch/repo.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
		go -C "$scratch" mod download "$module@$version"
}

# test_operator starts from the root go.mod and go.sum, so that every other module keeps its version.
test_operator() (
	local version=$1 proxy=$2
	cp -R hack/testdata/operator "$scratch/$version"
	cd "$scratch/$version"
	cp "$checkout/go.mod" "$checkout/go.sum" .
	go mod edit -module example.com/operator -require "$module@$version"
	if grep -E '^(replace|exclude)' go.mod; then
		echo "test-install: go.mod has the directive above, which does not apply to the module's users: remove it" >&2
		exit 1
	fi
	GOPROXY=file://$proxy GONOPROXY=none GONOSUMDB=$module go mod download "$module"
	go build -race -o operator .
	go test -race -count=1 .
)

# test_example does what a user does to copy an example: it gives the folder a module path of its own.
test_example() (
	local name=$1
	cp -R "examples/$name" "$scratch/$name"
	cd "$scratch/$name"
	cp "$checkout/go.mod" "$checkout/go.sum" .
	find . -name '*.go' -exec perl -pi -e "s|\Q$module/examples/$name\E|example.com/$name|" {} +
	go mod edit -module "example.com/$name" -require "$module@$run.zip"
	GOPROXY=file://$scratch/proxy GONOPROXY=none GONOSUMDB=$module go mod download "$module"
	if go list -test -deps -tags explore ./... | grep -F "$module/examples/"; then
		echo "test-install: the example $name imports the packages above, which are outside its folder" >&2
		exit 1
	fi
	test "$(go list -f '{{.Name}}' .)" = main
	go vet -tags explore ./...
	go test -count=1 ./...
)

# An operator that is on the oldest supported versions. They are stated here, and not read from go.mod, so that a
# raise in go.mod fails this check.
oldest=(go@1.25.0 sigs.k8s.io/controller-runtime@v0.23.0 k8s.io/api@v0.35.0 k8s.io/apimachinery@v0.35.0
	k8s.io/client-go@v0.35.0 github.com/onsi/ginkgo/v2@v2.27.2 github.com/onsi/gomega@v1.38.2)

check_nothing_is_raised() (
	mkdir "$scratch/oldest"
	cd "$scratch/oldest"
	go mod init example.com/operator
	go get "${oldest[@]}"
	go list -m go all | sort >../before
	cp -R "$checkout/hack/testdata/operator/." .
	go mod edit -require "$module@$run.zip"
	GOPROXY=file://$scratch/proxy GONOPROXY=none GONOSUMDB=$module go mod download "$module"
	GONOSUMDB=$module go get -t ./...
	go vet ./...
	go list -m go all | sort >../after
	join ../before ../after | awk '$2 != $3 { print $1, $2, "became", $3 }' >../raised
	if grep . ../raised; then
		echo "test-install: adding the library raised the versions above: lower them in go.mod" >&2
		exit 1
	fi
	echo "ok: Go and the operator's $(grep -c ' v' ../before) modules keep their versions"
)

heavy_packages() {
	go -C "$scratch/$run.zip" list -deps "./links/$1" | awk '/^github\.com\/(onsi|prometheus)\//' | sort
}

check_links() {
	heavy_packages quiet >"$scratch/quiet"
	heavy_packages upstream >"$scratch/upstream"
	if comm -23 "$scratch/quiet" "$scratch/upstream" | grep .; then
		echo "test-install: predicates links the packages above, and upstream's does not: drop that import" >&2
		exit 1
	fi
	echo "ok: $(grep -c . "$scratch/quiet") such packages, and $(grep -c . "$scratch/upstream") with upstream's"
}

repo init -q --bare
repo --work-tree=. add .
repo --work-tree=. commit -q -m "The work tree"

echo "== From a zip in a file-based GOPROXY"
publish_zip "$run.zip"
test_operator "$run.zip" "$scratch/proxy"

for example in examples/*/; do
	echo "== A copy of $example"
	test_example "$(basename "$example")"
done

echo "== Added to an operator on the oldest versions"
check_nothing_is_raised

echo "== From a git URL"
fetch_from_git "$run.git"
test_operator "$run.git" "$scratch/modcache/cache/download"

echo "== Ginkgo, Gomega and Prometheus in a program that imports only predicates"
check_links
