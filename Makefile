GOLANGCI_LINT_VERSION  := v2.13.2
CONTROLLER_GEN_VERSION := v0.22.0
BENCHSTAT_VERSION      := v0.0.0-20260908200009-22c9c6c9d4da
APIDIFF_VERSION        := v0.0.0-20261121134650-e1094eeca1b5

# The last release, which make apidiff compares with.
BASE := 6f44de7

# go.mod has the oldest versions that the library supports. These are the newest.
NEWEST := sigs.k8s.io/controller-runtime@v0.25.3 \
	$(foreach name,api apiextensions-apiserver apimachinery client-go,k8s.io/$(name)@v0.37.2) \
	github.com/onsi/ginkgo/v2@v2.34.0 github.com/onsi/gomega@v1.44.0

# Each operator's generated ClusterRole is named after its folder.
OPERATORS := buckets flags moved provider tracked

FUZZTIME := 30s

# Most tests wait more than they compute, so three packages run at a time even on two cores. The servers inherit GOGC.
TEST := GOGC=400 GORACE=atexit_sleep_ms=0 go test -race -p 3
# The slowest packages come first, so that none of them runs alone at the end.
PACKAGES := ./envtest ./builder ./test/differential ./envtest/internal/explore ./internal/engine ./external ./reads ./...

# The simulation runs one goroutine at a time, so the race detector would only slow it down.
SIMULATE := GOGC=400 go test ./test/simulation

# As in: make test KUBERNETES_VERSION=1.31
ifdef KUBERNETES_VERSION
export QUIETWATCH_KUBERNETES_VERSION := $(KUBERNETES_VERSION)
endif

.DEFAULT_GOAL := help
.PHONY: help lint test test-newest test-install apidiff demo demo-newest soak simulate chaos stress generate bench screenshot fuzz
.PHONY: explore test-alerts test-server test-vet golangci-lint controller-gen apidiff-tool benchstat

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

lint: golangci-lint ## Check the code and its format, tests included
	bin/golangci-lint run ./...
	cd bench && ../bin/golangci-lint run ./...
	cd vet && ../bin/golangci-lint run ./...
	go build -C vet -o ../bin/ ./cmd/quietwatch-vet
	bin/quietwatch-vet ./...

test: test-vet ## Run the tests with the race detector and a real API server, on the oldest supported versions
	$(TEST) $(PACKAGES)
	$(SIMULATE) -main-faults 3 -all-faults 2 -seeds 500

test-vet: ## Run the tests of the analyzer
	go test -C vet ./...

# The peers in bench need the newest versions.
test-newest: ## Run the same tests on the newest supported versions
	QUIETWATCH_TEST_NEWEST=true hack/with-versions.sh "$(NEWEST)" env $(TEST) $(PACKAGES)
	go test -C bench ./...

# Only conda-forge has kube-controller-manager, and it lacks the newest versions of Kubernetes.
test-server: ## Run the tests that need no kube-controller-manager, as in: make test-server KUBERNETES_VERSION=1.37
	$(TEST) -skip TestAgainstTheRealControllers $$(go list ./... | grep -v '/envtest$$')
	$(TEST) ./envtest -ginkgo.label-filter='!controller-manager'

test-install: ## Test an operator and each example outside the checkout, with this module from a zip and from git
	hack/test-install.sh

# Outside Debian and Ubuntu, name your own: make test-alerts PROMTOOL=$(which promtool)
PROMTOOL := bin/debian/usr/bin/promtool
APT      := apt-get -q -o Dir::State::Lists=$(CURDIR)/bin/debian/lists -o Dir::Cache=$(CURDIR)/bin/debian/cache

test-alerts: $(PROMTOOL) ## Check the PrometheusRule with promtool
	sed '1,/^spec:/d' config/prometheus/rules.yaml > bin/groups.yaml
	cp config/prometheus/rules_test.yaml bin/
	$(PROMTOOL) check rules bin/groups.yaml
	$(PROMTOOL) test rules bin/rules_test.yaml

# This unpacks the package without installing it, which would start a server. Newer releases have promtool on its own.
bin/debian/usr/bin/promtool:
	mkdir -p bin/debian/lists/partial bin/debian/cache
	cd bin/debian && $(APT) update && $(APT) download '?or(?exact-name(promtool), ?exact-name(prometheus))'
	for package in bin/debian/*.deb; do dpkg-deb -x "$$package" bin/debian || exit; done

apidiff: apidiff-tool ## Fail on a break of the last release's API, or BASE=<commit>'s, that CHANGELOG.md does not name
	hack/apidiff.sh "$(BASE)"

demo: ## Count reconciles and writes with and without quietwatch: of 29 controllers, and of an ordinary operator
	@go run ./test/fleet && echo && go run ./test/demo

demo-newest: ## Run the demo on the newest supported versions
	@hack/with-versions.sh "$(NEWEST)" $(MAKE) --no-print-directory demo

soak: ## Compare this builder with upstream's through 200 seeds of random edits and faults
	go test ./test/differential -count=1 -timeout 2h -v -seeds 200

simulate: ## Run package external through every sequence of four main faults, and of three faults of every kind
	$(SIMULATE) -count=1 -timeout 2h -v -main-faults 4 -all-faults 3 -seeds 20000

explore: ## Try every fault on the planted bugs and on the five examples; COUNT=20 repeats the examples
	go test ./envtest/internal/explore -count=1 -timeout 30m -whole
	go test -tags explore -run Explore -count=$(or $(COUNT),1) -timeout 2h ./examples/...

chaos: ## Kill an operator 50 times as it creates 1,000 buckets, and count duplicates and leaks
	@go run ./test/chaos

stress: ## Measure 10,000 objects and 1,000 Secrets, beside an upstream-built twin
	@go run ./test/stress

generate: controller-gen ## Regenerate deep copies, CRDs and RBAC roles
	bin/controller-gen object crd paths=./internal/testing/testapi output:crd:dir=internal/testing/testapi/crd
	bin/controller-gen object crd paths=./test/fleet/api/... output:crd:dir=test/fleet/config/crd
	for name in $(OPERATORS); do \
		bin/controller-gen object crd rbac:roleName=$$name paths=./examples/$$name/... \
			output:crd:dir=examples/$$name/config/crd output:rbac:dir=examples/$$name/config/rbac || exit; \
	done
	bin/controller-gen webhook paths=./examples/provider output:webhook:dir=examples/provider/config/webhook

# One package at a time, so that benchmarks do not compete for cores.
bench: benchstat ## Run the benchmarks, each beside its baseline, then compare with the peers
	go test -run '^$$' -bench . -benchmem -p 1 ./...
	go test -C bench -bench . -benchtime 200ms -count 10 . > bin/peers.txt || { cat bin/peers.txt; exit 1; }
	bin/benchstat bin/peers.txt
	go run -C bench ./table < bin/peers.txt

screenshot: ## Renew the manual's picture of the page; needs chromium
	mkdir -p bin
	go test ./explain -run TestExplain -ginkgo.focus 'between the diagnoses' -save-page "$(CURDIR)/bin/page.html"
	chromium --headless --disable-gpu --disable-background-networking --disable-component-update --hide-scrollbars \
		$$([ "$$(id -u)" = 0 ] && echo --no-sandbox) --user-data-dir=bin/chromium --window-size=1100,1160 \
		--screenshot=docs/explain.png bin/page.html

fuzz: ## Fuzz the parsers of paths and overrides, for FUZZTIME each
	go test ./internal/object/fieldpath -run '^$$' -fuzz Parse -fuzztime $(FUZZTIME)
	go test ./internal/pace -run '^$$' -fuzz Overrides -fuzztime $(FUZZTIME)

golangci-lint:
	$(call install,github.com/golangci/golangci-lint/v2/cmd/golangci-lint,$(GOLANGCI_LINT_VERSION))

controller-gen:
	$(call install,sigs.k8s.io/controller-tools/cmd/controller-gen,$(CONTROLLER_GEN_VERSION))

apidiff-tool:
	$(call install,golang.org/x/exp/cmd/apidiff,$(APIDIFF_VERSION))

benchstat:
	$(call install,golang.org/x/perf/cmd/benchstat,$(BENCHSTAT_VERSION))

# $(call install,package,version) builds a tool into bin/, unless that version is already there.
install = $(if $(filter $2,$(call installed,$(notdir $1))),@:,GOBIN="$(CURDIR)/bin" go install $1@$2)
installed = $(shell go version -m bin/$1 2>/dev/null | awk '$$1 == "mod" { print $$3 }')
