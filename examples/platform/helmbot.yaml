include: [teams/*/helmbot.yaml]

# The workflow deploys to them in this order.
clusters:
  dev: {context: dev}
  staging: {context: staging}
  production: {context: production}

policy:
  dev: {approvals: 0}         # anyone with write permission may /apply
  production: {apply: merge}  # only merges deploy

vars:
  "*": {registry: registry.example.com, replicas: 1}
  dev: {domain: dev.example.com}
  staging: {domain: staging.example.com}
  production: {domain: example.com, replicas: 3}

defaults:
  clusters: [dev, staging, production]
  chart: ./charts/service
  values:
    replicas: ${{ vars.replicas }}
    host: ${{ release.name }}.${{ vars.domain }}
    image:
      repository: ${{ vars.registry }}/${{ release.name }}
      tag: ${{ inputs.IMAGE_TAG }}

releases:
  - name: shop-basics
    namespace: shop-${{ cluster }}
    manifests: [k8s/shop]
    createNamespace:
      labels: {pod-security.kubernetes.io/enforce: baseline}
