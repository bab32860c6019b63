# Renovate, which with its Node.js takes 500 MB, and so is no part of `make test`.
RENOVATE_VERSION := 44.121.2
NODE_VERSION := 24

.PHONY: renovate
renovate: export PATH := $(TOOLS)/renovate/node_modules/.bin:$(TOOLS)/renovate/bin:$(PATH)
renovate: $(TOOLS)/renovate/.done ## Test the Renovate preset with Renovate itself
	go test -count 1 -tags renovate ./renovate

$(TOOLS)/renovate/.done: mk/tools_renovate.mk
ifdef MICROMAMBA
	$(call conda,nodejs=$(NODE_VERSION))
endif
	mkdir -p $(@D)
	env npm install --prefix $(@D) --no-audit --no-fund --ignore-scripts --omit optional renovate@$(RENOVATE_VERSION)
	touch $@
