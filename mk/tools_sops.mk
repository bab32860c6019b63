# sops, and age for the keys that tests make. This file is read after tools.mk, whose functions it uses.
SOPS_VERSION := 3.13.1
AGE_VERSION := 1.3.1

export PATH := $(TOOLS)/sops/bin:$(PATH)

tools: $(TOOLS)/sops/.done
$(TOOLS)/sops/.done: mk/tools_sops.mk
ifdef MICROMAMBA
	$(call conda,go-sops=$(SOPS_VERSION) age=$(AGE_VERSION))
else
	$(call go-install,github.com/getsops/sops/v3/cmd/sops@v$(SOPS_VERSION) filippo.io/age/cmd/age-keygen@v$(AGE_VERSION))
endif
	touch $@
