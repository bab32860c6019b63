# The programs that tests and checks need, kept under $(TOOLS). They come from conda-forge where micromamba
# is installed, and are otherwise built from their Go modules. mk/control-plane/go.mod has the cluster's versions for that.
KUBE_VERSION := 1.34
HELM3_VERSION := 3.19.0
HELM4_VERSION := 4.2.0
HELMFILE_VERSION := 1.5.2
GOLANGCI_VERSION := 2.12.2
ACTIONLINT_VERSION := 1.7.12
ACT_VERSION := 0.2.87
ZIZMOR_VERSION := 1.23.1
GORELEASER_VERSION := 2.11.2

export PATH := $(TOOLS)/test/bin:$(TOOLS)/lint/bin:$(PATH):$(TOOLS)/dist/bin:$(TOOLS)/peers/bin
export HELM3 := $(TOOLS)/test/bin/helm
export HELM4 := $(TOOLS)/helm4/bin/helm

MICROMAMBA := $(shell command -v micromamba)
conda = rm -rf $(@D) && $(MICROMAMBA) create --quiet --yes --prefix $(@D) --override-channels --channel conda-forge $(1)
go-install = for module in $(1); do GOBIN=$(@D)/bin go install $$module || exit; done

.PHONY: control-plane tools linters peers
ifndef KUBEBUILDER_ASSETS
export KUBEBUILDER_ASSETS := $(TOOLS)/kube/bin
control-plane: $(TOOLS)/kube/.done
endif
tools: $(TOOLS)/test/.done $(TOOLS)/helm4/.done
linters: $(TOOLS)/lint/.done
peers: $(TOOLS)/peers/.done

# Kubernetes reads its own version from what the linker is told.
kube-version = $(shell go -C mk/control-plane list -m -f '{{.Version}}' k8s.io/kubernetes)
kube-ldflags = $(addprefix -X k8s.io/component-base/version.,gitVersion=$(kube-version) gitMajor=1 gitMinor=$(word 2,$(subst ., ,$(kube-version))))

$(TOOLS)/kube/.done: mk/tools.mk mk/control-plane/go.mod
ifdef MICROMAMBA
	$(call conda,kubernetes-server=$(KUBE_VERSION) etcd)
else
	@echo 'Building Kubernetes from source, which takes several minutes, once. With micromamba it is downloaded instead.'
	rm -rf $(@D)
	go -C mk/control-plane build -ldflags '-s -w $(kube-ldflags)' -o $(@D)/bin/ tool
	mv $(@D)/bin/server $(@D)/bin/etcd
endif
	touch $@

$(TOOLS)/test/.done: mk/tools.mk
ifdef MICROMAMBA
	$(call conda,kubernetes-helm=$(HELM3_VERSION) actionlint=$(ACTIONLINT_VERSION) act=$(ACT_VERSION))
else
	$(call go-install,helm.sh/helm/v3/cmd/helm@v$(HELM3_VERSION) \
		github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION) github.com/nektos/act@v$(ACT_VERSION))
endif
	touch $@

$(TOOLS)/helm4/.done: mk/tools.mk
ifdef MICROMAMBA
	$(call conda,kubernetes-helm=$(HELM4_VERSION))
else
	$(call go-install,helm.sh/helm/v4/cmd/helm@v$(HELM4_VERSION))
endif
	touch $@

$(TOOLS)/lint/.done: mk/tools.mk
ifdef MICROMAMBA
	$(call conda,golangci-lint=$(GOLANGCI_VERSION) zizmor=$(ZIZMOR_VERSION))
else
	$(call go-install,github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION))
	command -v zizmor || cargo install --locked --root $(@D) zizmor@$(ZIZMOR_VERSION)
endif
	touch $@

$(TOOLS)/dist/.done: mk/tools.mk
ifdef MICROMAMBA
	$(call conda,goreleaser=$(GORELEASER_VERSION))
else
	$(call go-install,github.com/goreleaser/goreleaser/v2@v$(GORELEASER_VERSION))
endif
	touch $@

# The benchmark uses helmfile and helm-diff where it finds them; this only adds helmfile.
$(TOOLS)/peers/.done: mk/tools.mk
ifdef MICROMAMBA
	$(call conda,helmfile=$(HELMFILE_VERSION))
endif
	mkdir -p $(@D) && touch $@
