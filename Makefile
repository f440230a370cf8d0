# `make help` lists the targets; docs/development.md explains them.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL: # Go already uses every core.
MAKEFLAGS += --no-print-directory

HOST_ARCH := $(shell go env GOHOSTARCH)
ARCH ?= $(HOST_ARCH)
IMAGE ?= tensor-fusion-dra:dev
PLATFORMS ?= linux/$(HOST_ARCH)
CLUSTER_DIR ?= .local
OLD_VERSIONS ?= 1.32.3 1.33.4 1.34.3
LAST_RELEASE := e7c8195

TOOLS := .local/tools
BUILD := .local/build
# The product's files, laid out as in its image.
PRODUCT ?= $(BUILD)/$(ARCH)
KUBERNETES ?= $(TOOLS)

ifneq ($(ARCH),$(HOST_ARCH))
TARGET_CC ?= $(subst amd64,x86_64,$(subst arm64,aarch64,$(ARCH)))-linux-gnu-gcc
cross-openssl = $$(tools/debian-package.sh libssl-dev $(ARCH))
endif
TARGET_CC ?= $(CC)

export PATH := $(CURDIR)/$(TOOLS):$(PATH)
export KUBEBUILDER_ASSETS := $(CURDIR)/$(TOOLS)
# go-nvml binds all of NVML, the deprecated part too.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

tools = tools/build.sh $(TOOLS)
localcluster = tools/as-root.sh $(BUILD)/localcluster
go-build = GOOS=linux GOARCH=$(ARCH) CC=$(TARGET_CC) go build $(GO_BUILD_FLAGS)
product-dir = $(abspath $(PRODUCT))
spec-labels = !old-cluster && !upgrade
# What a cluster starts with.
first-product = $(PRODUCT)
first-chart = chart

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^##@/ { print "\n" substr($$0, 5) } /^[a-z0-9-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' Makefile

##@ Local cluster (needs root, and uses sudo)

.PHONY: demo
demo: cluster-up ## Start the cluster, run the examples and show what each pod got
	@e2e/cmd/demo.sh "$(CLUSTER_DIR)"

.PHONY: cluster-up
cluster-up: cluster-parts ## Start the cluster with the chart installed, or bring a running one up to date
	@$(cluster-up)
	@echo "==> Ready: .local/bin/kubectl --kubeconfig $(CLUSTER_DIR)/kubeconfig get pods --all-namespaces"

.PHONY: cluster-down
cluster-down: ## Stop the cluster and remove all of it but the logs
	@if [[ -d "$(CLUSTER_DIR)/cluster" ]]; then \
		[[ -x $(BUILD)/localcluster ]] || go build -o $(BUILD)/ ./e2e/cmd/localcluster; \
		$(cluster-down); \
	fi
	@echo "==> No cluster is running in $(CLUSTER_DIR)"

cluster-up = $(localcluster) up --dir "$(CLUSTER_DIR)" --tools $(TOOLS) --kubernetes "$(KUBERNETES)" \
	--standin $(BUILD)/standin --sleep $(BUILD)/sleep --product "$(first-product)" --chart "$(first-chart)"
cluster-down = $(localcluster) down --dir "$(CLUSTER_DIR)"

.PHONY: cluster-parts
cluster-parts: need-root cluster-tools standin build cli

.PHONY: need-root
need-root:
	@((EUID == 0)) || echo "==> The cluster's nodes run real kubelets, which need root: using sudo"
	@tools/as-root.sh true

# kubectl and helm are copied, not linked: after `sudo make`, the cache is root's.
.PHONY: cluster-tools
cluster-tools:
	@$(tools) runc kubernetes containerd helm
	@for tool in kubectl helm; do cmp -s {$(TOOLS),.local/bin}/$$tool || install -D {$(TOOLS),.local/bin}/$$tool; done
	@go build -o $(BUILD)/ ./e2e/cmd/localcluster
	@CGO_ENABLED=0 go build -o $(BUILD)/ ./e2e/cmd/sleep

.PHONY: standin
standin:
	@$(MAKE) -s -C e2e/standin OUT="$(CURDIR)/$(BUILD)/standin"
	@$(MAKE) -s -C e2e/probe OUT="$(CURDIR)/$(BUILD)/standin"

##@ Checks

.PHONY: test
test: test-unit fuzz ## Run every test; without root, all but the specs on real nodes
	@if $(MAKE) need-root 2>/dev/null; then $(MAKE) test-e2e test-oldest-upgradable; else \
		echo "==> SKIPPED, for want of root: the specs on real nodes, in"; printf '    %s\n' e2e/specs/*_test.go; \
	fi

# Its kubelets may stay behind a control plane of the pinned release, so its specs include the upgrade.
.PHONY: test-oldest-upgradable
test-oldest-upgradable:
	@if command -v micromamba >/dev/null; then $(MAKE) test-old-clusters OLD_VERSIONS=$(lastword $(OLD_VERSIONS)); else \
		echo "==> SKIPPED, for want of micromamba: the specs on Kubernetes $(lastword $(OLD_VERSIONS))"; \
	fi

.PHONY: test-unit
test-unit: ## Run the unit and envtest packages with the race detector (PACKAGES=./...)
	@tools/require.sh openssl
	@tools/require.sh chromium
	@$(tools) kubernetes helm kueue
	toolkits=$$(tools/cuda-toolkit.sh); CUDA_TOOLKITS=$$toolkits go test -race -timeout 30m $(or $(PACKAGES),./...)

.PHONY: fuzz
fuzz: fuzz-worker ## Fuzz the remote worker, then the annotation parser (FUZZTIME=10s each)
	go test -run '^$$' -fuzz FuzzResolve -fuzztime $(or $(FUZZTIME),10s) ./controller/internal/annotations

.PHONY: fuzz-worker
fuzz-worker: standin
	@llvm=$$(tools/debian-package.sh libclang-rt-19-dev $(HOST_ARCH)) || \
		{ (($$? == 3)) || exit 1; echo "==> SKIPPED, for want of libFuzzer: fuzzing the remote worker"; exit; }; \
	$(MAKE) -s -j "$$(nproc)" -C e2e/fuzz OUT="$(CURDIR)/$(BUILD)/fuzz" LIBFUZZER="$$(find "$$llvm" -name "libclang_rt.fuzzer-$$(uname -m).a")"; \
	go run ./e2e/cmd/fuzzworker --built "$(CURDIR)/$(BUILD)/fuzz" --standin $(BUILD)/standin --time $(or $(FUZZTIME),10s)

.PHONY: test-e2e
test-e2e: CLUSTER_DIR = .local/e2e
test-e2e: cluster-parts specs-binary ## Run the specs on a cluster of their own
	@trap '$(cluster-down)' EXIT; trap 'exit 130' INT TERM; $(cluster-down); $(cluster-up); $(run-specs)

.PHONY: specs
specs: specs-binary ## Run the specs on the cluster from cluster-up (FOCUS=regexp)
	@$(run-specs)

.PHONY: test-old-clusters
test-old-clusters: ## Run the old-cluster specs on Kubernetes 1.32 to 1.34 (needs micromamba)
	@for version in $(OLD_VERSIONS); do \
		programs=$$(tools/old-kubernetes.sh $$version); \
		$(MAKE) test-e2e KUBERNETES="$$programs" CLUSTER_DIR=.local/e2e-$$version spec-labels=old-cluster; \
	done

.PHONY: test-dist
test-dist: need-root cluster-tools standin dist ## Install the release, and one built in a fresh clone, and run a pod on each
	@rm -rf $(BUILD)/clone-dist
	@tools/dist/from-clone.sh $(BUILD)/clone-dist
	@e2e/cmd/try-dist.sh .local/dist $(BUILD)/clone-dist

.PHONY: test-upgrade
test-upgrade: ## Upgrade from an earlier commit under running pods, then uninstall (FROM=commit)
	@from=$$(tools/earlier-release.sh "$(or $(FROM),$(LAST_RELEASE))"); \
		$(MAKE) test-e2e CLUSTER_DIR=.local/upgrade first-product="$$from/product" first-chart="$$from/chart" spec-labels=upgrade

.PHONY: soak
soak: CLUSTER_DIR = .local/soak
soak: cluster-parts ## Churn pods while components are killed, then look for leaks (DURATION=10m SEED=number)
	@go test -c -tags e2e -o $(BUILD)/soak.test ./e2e/soak
	@trap '$(cluster-down)' EXIT; trap 'exit 130' INT TERM; $(cluster-down); $(cluster-up); \
		tools/as-root.sh $(BUILD)/soak.test -test.v -cluster "$(CLUSTER_DIR)" $(if $(DURATION),-duration "$(DURATION)") $(if $(SEED),-seed "$(SEED)")

.PHONY: specs-binary
specs-binary:
	@go test -c -tags e2e -o $(BUILD)/specs.test ./e2e/specs

run-specs = dir=$$(realpath "$(CLUSTER_DIR)"); tools/as-root.sh env --chdir=e2e/specs \
	PATH="$$PATH" CLUSTER_DIR="$$dir" KUBECONFIG="$$dir/kubeconfig" PRODUCT="$(product-dir)" "$(CURDIR)/$(BUILD)/specs.test" \
	-ginkgo.v -ginkgo.fail-on-empty -ginkgo.label-filter='$(spec-labels)' $(if $(FOCUS),-ginkgo.focus="$(FOCUS)")

.PHONY: bench
bench: ## Measure the figures and write them to .local/bench.json (PART=regexp)
	@tools/require.sh openssl
	@$(tools) kubernetes helm
	BENCH_OUT="$(CURDIR)/.local/bench.json" go test -tags bench -count=1 -timeout 1h -v -run 'TestFigures/$(PART)' ./e2e/bench

.PHONY: lint
lint: standin limiter remote ## Check Go, C (warnings are errors), the chart, go.mod and the generated files
	@$(tools) lint helm codegen
	golangci-lint run
	go vet -tags e2e,bench ./...
	helm lint --strict chart
	go mod tidy -diff
	tools/unchanged-by.sh $(MAKE) generate

##@ Building

.PHONY: generate
generate: ## Regenerate the generated files
	@$(tools) codegen
	controller-gen object paths=./api/...
	controller-gen crd paths=./api/v1 output:crd:stdout | go run ./tools/crds chart/templates/crds
	go generate ./...

# The hooks run on users' hosts, whose C library may be any: they are linked statically.
# The linker warns that NVIDIA's hook contains dlopen, which the hooks in use do not call.
.PHONY: build
build: limiter remote plugin ## Build the product's files into .local/build/ARCH
	@echo "==> Building the operator and the hooks for $(ARCH)"
	@CGO_ENABLED=0 $(go-build) -o "$(product-dir)/usr/bin/tensor-fusion-operator" ./cmd/operator
	@CGO_ENABLED=0 $(go-build) -o "$(product-dir)/usr/lib/tensor-fusion/preload-hook" ./cmd/preload-hook
	@CGO_ENABLED=0 $(go-build) -o "$(product-dir)/usr/lib/tensor-fusion/mount-rules" ./cmd/mount-rules
	@cd tools/cdihook && CGO_ENABLED=1 $(go-build) -tags osusergo,netgo -ldflags '-s -w -linkmode=external -extldflags=-static' \
		-o "$(product-dir)/usr/lib/tensor-fusion/nvidia-cdi-hook" tool
	@install $(BUILD)/limiter-$(ARCH)/lib*_limiter.so "$(product-dir)/usr/lib/tensor-fusion/"
	@install -D -t "$(product-dir)/usr/lib/tensor-fusion/client" $(BUILD)/remote-$(ARCH)/client/*.so.1
	@install $(BUILD)/remote-$(ARCH)/tensor-fusion-worker "$(product-dir)/usr/bin/"

# gRPC's trace pages call methods by name, so with them the linker would keep every method
# of every type, and the plugin would map all that code on every node.
.PHONY: plugin
plugin:
	@echo "==> Building the kubelet plugin for $(ARCH)"
	@CGO_ENABLED=1 $(go-build) -tags grpcnotrace -o "$(product-dir)/usr/bin/tensor-fusion-kubelet-plugin" ./cmd/kubelet-plugin
	@CGO_ENABLED=1 $(go-build) -o "$(product-dir)/usr/lib/tensor-fusion/accelerator-host" ./cmd/accelerator-host

# kubectl runs the second name to complete the plugin's arguments.
.PHONY: cli
cli: ## Build the kubectl plugin into .local/bin
	@echo "==> Building the kubectl plugin"
	@CGO_ENABLED=0 go build -o .local/bin/ ./cmd/kubectl-tensorfusion
	@ln -sf kubectl-tensorfusion .local/bin/kubectl_complete-tensorfusion

.PHONY: limiter
limiter:
	@$(MAKE) -s -C driver/limiter all OUT="$(CURDIR)/$(BUILD)/limiter-$(ARCH)" CC=$(TARGET_CC)

.PHONY: remote
remote:
	@tools/require.sh openssl
	@openssl=$(or $(OPENSSL_ROOT),$(cross-openssl)); \
		$(MAKE) -s -j "$$(nproc)" -C driver/remote OUT="$(CURDIR)/$(BUILD)/remote-$(ARCH)" CC=$(TARGET_CC) OPENSSL_ROOT="$$openssl"

.PHONY: gpu-check
gpu-check: ## Build .local/gpu-check.tar.gz, which checks a real GPU without a cluster
	@e2e/gpucheck/bundle.sh $(BUILD)/gpu-check
	@tar -czf .local/gpu-check.tar.gz -C $(BUILD) gpu-check
	@echo "==> Ready: .local/gpu-check.tar.gz. On a machine with a GPU, unpack it and run gpu-check/gpu-check"

.PHONY: cross
cross: ## Build the product for arm64
	@[[ $(HOST_ARCH) == arm64 ]] || tools/require.sh arm64
	@$(MAKE) build ARCH=arm64

.PHONY: dist
dist: ## Build the chart, the image archive and the CLI into .local/dist (VERSION=1.2.3 CLI_PLATFORMS=all)
	@tools/dist/build.sh

.PHONY: image
image: ## Build the image with Docker (IMAGE=name:tag PLATFORMS=linux/amd64,linux/arm64 PUSH=1)
	docker buildx build --platform $(PLATFORMS) --tag $(IMAGE) --build-arg VERSION=$(VERSION) $(if $(PUSH),--push,--load) .
