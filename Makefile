# Needs only Go, make 3.81 and POSIX tools. docs/development.md says more.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# e2e/stack builds too, and reads this to stamp the same version.
export BUILD_VERSION := $(VERSION)

# Every build but the race detector's uses the same settings, so that all share one cache.
export CGO_ENABLED := 0
override GOFLAGS := $(shell go env GOFLAGS) -trimpath -buildvcs=false
export GOFLAGS

SERVICES := watcher scheduler launcher steward metrics console
LDFLAGS  := -X joiner.sh/joiner/internal/model.Version=$(BUILD_VERSION)
# Modules that hold code, and those that only pin a tool.
MODULES  := . e2e/controlplane .tools/caroots
TOOLS    := buf controller-gen golangci-lint protoc-gen-go
# The tags of the tests that need more than Go.
TAGS     := browser,compose,prometheus
# All packages but the two whose tests start a stack.
UNIT      = $(shell go list ./... | grep -v -e '/e2e$$' -e '/e2e/stack$$')

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build demo dev up down test test-unit test-e2e test-race test-browser test-compose test-prometheus soak \
	lint vet generate check-generated tidy check-tidy clean FORCE

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

build: bin/joiner $(SERVICES:%=bin/joiner-%) ## Build the CLI and the services into bin/

demo: bin/e2e/demo ## Run the narrated demo on a stack of its own
	@exec bin/e2e/demo

dev: bin/joiner bin/e2e/stack ## Run the local stack until Ctrl-C
	@exec bin/e2e/stack dev

up: bin/joiner bin/e2e/stack ## Start the local stack in Docker
	@bin/e2e/stack up

down: bin/e2e/stack ## Remove the Docker stack and its data
	@bin/e2e/stack down

test: test-unit test-e2e ## Run the unit and end-to-end tests

# go test would vet all of Kubernetes first, which `make vet` does already.
test-unit: ## Run the unit tests
	go test $(UNIT)
	cd e2e/controlplane && go test -vet=off -ldflags '-s -w' ./...

test-e2e: bin/e2e/stack ## Run the end-to-end tests (RUN=regexp picks some)
	@bin/e2e/stack build
	go test -count=1 -p 1 -timeout 20m -v -run '$(RUN)' ./e2e ./e2e/stack

test-race: ## Run the unit tests under the race detector (needs a C compiler)
	CGO_ENABLED=1 go test -race $(UNIT)

test-browser: ## Test the console in Chromium, leaving screenshots in bin/screenshots
	go test -count=1 -timeout 20m -v -tags browser ./e2e/browser

test-compose: ## Run the fallback scenario against a throwaway Docker stack
	go test -count=1 -timeout 30m -v -tags compose ./e2e/compose

test-prometheus: ## Check the dashboards and alerts against a real Prometheus (needs prometheus and promtool)
	go test -count=1 -timeout 20m -v -tags prometheus -run '^TestPrometheus' ./e2e

DURATION ?= 30m
PLOT     ?= bin/soak/soak.svg
soak: bin/e2e/soak ## Churn through the local stack for DURATION, write PLOT, and fail if memory keeps growing
	@exec bin/e2e/soak --duration='$(DURATION)' --plot='$(PLOT)'

lint: bin/tools/golangci-lint bin/tools/buf ## Run golangci-lint and buf lint
	@for module in $(MODULES); do \
		echo "golangci-lint $$module"; \
		(cd $$module && "$(CURDIR)/bin/tools/golangci-lint" run --build-tags $(TAGS) ./...) || exit 1; \
	done
	cd proto && ../bin/tools/buf lint

vet: ## Run go vet
	@for module in $(MODULES); do \
		echo "go vet $$module"; \
		(cd $$module && go vet -tags $(TAGS) ./...) || exit 1; \
	done

generate: bin/tools/buf bin/tools/protoc-gen-go bin/tools/controller-gen ## Regenerate the events' Go code and the CRDs
	cd proto && ../bin/tools/buf generate
	bin/tools/controller-gen object crd paths=./internal/apis/... output:crd:dir=deploy/crds

# It compares checksums rather than asking git, so that it works with uncommitted changes too.
GENERATED_SUMS = find proto internal/apis deploy/crds -type f -exec cksum {} + | sort -k 3
check-generated: ## Fail if `make generate` changes anything
	@mkdir -p bin && $(GENERATED_SUMS) >bin/generated.sums
	@$(MAKE) --no-print-directory generate
	@$(GENERATED_SUMS) | diff bin/generated.sums - || \
		{ echo "The generated files above were stale. They are current now: commit them." >&2; exit 1; }

tidy: ## Tidy every go.mod
	@for module in $(MODULES) $(TOOLS:%=.tools/%); do (cd $$module && go mod tidy) || exit 1; done

check-tidy: ## Fail if a go.mod is untidy
	@for module in $(MODULES) $(TOOLS:%=.tools/%); do \
		(cd $$module && go mod tidy -diff) || { echo "$$module/go.mod is untidy: run make tidy." >&2; exit 1; }; \
	done

clean: ## Delete bin/
	rm -rf bin

# The go command knows best what is stale, so it is always asked.
FORCE:

bin/joiner: FORCE
	@echo "building $@"
	@go build -ldflags '$(LDFLAGS)' -o $@ ./services/joiner

bin/joiner-%: FORCE
	@echo "building $@"
	@go build -ldflags '$(LDFLAGS)' -o $@ ./services/$*

bin/e2e/stack: FORCE
	@echo "building $@"
	@go build -o $@ ./e2e/cmd/stack

bin/e2e/demo: FORCE
	@echo "building $@"
	@go build -o $@ ./e2e/demo

bin/e2e/soak: FORCE
	@echo "building $@"
	@go build -o $@ ./e2e/soak

# Each tool has a module of its own, because their dependencies disagree.
bin/tools/%: .tools/%/go.mod .tools/%/go.sum
	@echo "building $@"
	@cd .tools/$* && go build -o ../../$@ tool
	@touch $@
