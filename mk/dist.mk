BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

.PHONY: dist install
dist: $(if $(shell command -v goreleaser),,$(TOOLS)/dist/.done) ## Build the release archives and their checksums in dist/
	DIST_VERSION='$(VERSION)' goreleaser release --snapshot --clean $(DISTFLAGS)

install: build ## Install helmbot in BINDIR, by default where go install would
	install -d '$(DESTDIR)$(BINDIR)'
	install bin/helmbot '$(DESTDIR)$(BINDIR)/helmbot'
