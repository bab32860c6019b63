.DEFAULT_GOAL := help
TOOLS ?= $(CURDIR)/.tools
VERSION ?= dev
export CGO_ENABLED ?= 0
export HELMBOT_BIN := $(CURDIR)/bin/helmbot

include mk/*.mk

.PHONY: help build test race soak lint demo bench env
help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 14

build: ## Build bin/helmbot
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/helmbot ./cmd/bot

demo: build control-plane ## Take a pull request from plan to deploy, on a local control plane
	go run ./internal/testkit/demo

test: build control-plane tools github-data ## Run all tests
	go test -timeout 14m $(TESTFLAGS) ./...

race: export CGO_ENABLED := 1
race: control-plane tools github-data ## Run all tests, and helmbot in them, under the race detector
	go build -race -o bin/helmbot-race ./cmd/bot
	HELMBOT_BIN=$(CURDIR)/bin/helmbot-race GORACE='halt_on_error=1 atexit_sleep_ms=0' go test -race -timeout 60m $(TESTFLAGS) ./...

soak: build control-plane tools ## Kill 200 applies at random moments, and check that the next run recovers
	go test -timeout 60m -count 1 -v ./e2e -run TestKilledAtRandom -kills 200

bench: build control-plane tools peers ## Time helmbot beside its peers; BENCHFLAGS=-h lists the options
	go run ./internal/testkit/bench $(BENCHFLAGS)

lint: tools ## Run go vet and golangci-lint
	go vet ./...
	golangci-lint run ./...

env: ## Print the settings that `go test` needs: eval "$(make -s env)"
	@echo "export CGO_ENABLED=0 KUBEBUILDER_ASSETS='$(KUBEBUILDER_ASSETS)' HELM3='$(HELM3)' HELM4='$(HELM4)' OCTOKIT_DIR='$(OCTOKIT_DIR)' PATH='$(PATH)'"
