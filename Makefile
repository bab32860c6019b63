.DEFAULT_GOAL := help
TOOLS ?= $(CURDIR)/.tools
VERSION ?= dev
export CGO_ENABLED ?= 0
export HELMBOT_BIN := $(CURDIR)/bin/helmbot

include mk/*.mk

# These packages run the binary. The others test their own code.
BINARY_TESTS := ./e2e ./internal/bot/journeys
PACKAGE_TESTS = $(shell go list ./... | grep -vE '/(e2e|journeys)$$')
PRODUCT = $(shell go list -deps -f '{{if .Module}}{{if .Module.Main}}{{.ImportPath}}{{end}}{{end}}' ./cmd/bot | paste -sd, -)
# The linter does go vet's work.
GO_TEST := go test -vet=off -timeout 30m

.PHONY: help build fixtures test test-binary race race-all cover soak lint demo bench env
help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 14

build: ## Build bin/helmbot
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/helmbot ./cmd/bot

demo: build control-plane ## Take a pull request from plan to deploy, on a local control plane
	go run ./internal/testkit/demo

fixtures: control-plane tools github-data

test: build fixtures ## Run all tests
	$(GO_TEST) $(TESTFLAGS) ./...

test-binary: build fixtures
	$(GO_TEST) $(TESTFLAGS) $(BINARY_TESTS)

race race-all: export CGO_ENABLED := 1
race race-all: export HELMBOT_BIN := $(CURDIR)/bin/helmbot-race
race race-all: export GORACE := halt_on_error=1 atexit_sleep_ms=0
race: fixtures ## Run each package's own tests, and applies that race, under the race detector
	go build -race -ldflags '-s -w' -o $(HELMBOT_BIN) ./cmd/bot
	$(GO_TEST) -race $(TESTFLAGS) $(PACKAGE_TESTS)
	$(GO_TEST) -race ./e2e -run 'TestRacing|AtOnce$$'

race-all: race ## The same, and every test of the binary
	$(GO_TEST) -race -timeout 90m $(TESTFLAGS) $(BINARY_TESTS)

COVERAGE := $(CURDIR)/bin/coverage
cover: export HELMBOT_BIN := $(CURDIR)/bin/helmbot-cover
cover: fixtures ## Run all tests, and report how much of the product they and the binary's runs cover
	rm -rf $(COVERAGE) && mkdir -p $(COVERAGE)/data
	go build -cover -coverpkg $(PRODUCT) -o $(HELMBOT_BIN) ./cmd/bot
	GOCOVERDIR=$(COVERAGE)/data $(GO_TEST) $(TESTFLAGS) $(BINARY_TESTS)
	$(GO_TEST) -cover -coverpkg $(PRODUCT) $(TESTFLAGS) $(PACKAGE_TESTS) -args -test.gocoverdir=$(COVERAGE)/data >$(COVERAGE)/log || { cat $(COVERAGE)/log; exit 1; }
	go tool covdata textfmt -i $(COVERAGE)/data -o $(COVERAGE)/profile
	@go tool covdata percent -i $(COVERAGE)/data
	@go tool cover -func $(COVERAGE)/profile | tail -n 1 | tr -s '\t' ' '

soak: build control-plane tools ## Recover from 200 kills, fail 100 hooks that vanish, and play 30 random histories
	go test -timeout 60m -count 1 -v ./e2e -run 'KilledAtRandom|ThatVanishesFails|RandomHistories' -kills 200 -vanishing 100 -histories 30 -settle 5s

bench: build control-plane tools peers ## Time helmbot beside its peers; BENCHFLAGS=-h lists the options
	go run ./internal/testkit/bench $(BENCHFLAGS)

lint: linters ## Run golangci-lint, which includes go vet, and zizmor
	golangci-lint run ./...
	zizmor --offline --config examples/zizmor.yml action.yml examples/*/.github/workflows/*.yml

env: ## Print the settings that `go test` needs: eval "$(make -s env)"
	@echo "export CGO_ENABLED=0 KUBEBUILDER_ASSETS='$(KUBEBUILDER_ASSETS)' HELM3='$(HELM3)' HELM4='$(HELM4)' OCTOKIT_DIR='$(OCTOKIT_DIR)' PATH='$(PATH)'"
