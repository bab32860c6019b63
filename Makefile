# Test tools come from conda-forge where micromamba is installed, and from Go modules elsewhere.
TOOLS ?= $(CURDIR)/.tools
export CGO_ENABLED ?= 0

.PHONY: build
build: ## Build bin/helmbot
	go build -o bin/helmbot ./cmd/bot
