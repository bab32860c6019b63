# GitHub's OpenAPI description, GraphQL schema and sample events, against which the bot and the stand-in are tested.
OCTOKIT_PACKAGES := @octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0 @octokit/webhooks-examples@7.6.1
export OCTOKIT_DIR ?= $(TOOLS)/octokit

.PHONY: github-data
github-data: $(OCTOKIT_DIR)/openapi.json ## Fetch GitHub's API description and sample events with npm

# Only three files are kept, of 400 MB.
$(OCTOKIT_DIR)/openapi.json: mk/github.mk
	mkdir -p $(@D)/npm
	npm install --prefix $(@D)/npm --no-save --no-audit --no-fund --ignore-scripts $(OCTOKIT_PACKAGES)
	cp $(@D)/npm/node_modules/@octokit/webhooks-examples/api.github.com/index.json $(@D)/webhooks.json
	cp $(@D)/npm/node_modules/@octokit/graphql-schema/schema.graphql $(@D)
	cp $(@D)/npm/node_modules/@octokit/openapi/generated/api.github.com.json $@
	rm -rf $(@D)/npm
