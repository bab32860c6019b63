name: helmbot

on: # zizmor: ignore[dangerous-triggers] helmbot reads a pull request's files as data, and runs none of them
  # Unlike pull_request, this runs the workflow that is on main, which a pull request cannot edit.
  # Never add a step that checks out or runs a pull request's code.
  pull_request_target:
    types: [opened, synchronize, reopened, edited, closed]
  issue_comment:
    types: [created]
  push:
    branches: ["main"]
  merge_group:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:
    inputs:
      releases:
        description: Releases or clusters to apply (all if empty)
      drift:
        description: Undo changes made in the cluster
        type: boolean
      update-charts:
        description: Take the newest charts in each version range
        type: boolean

permissions: {}

# Keep every credential in the environments below, and limit each of them to the branch main.
# helmbot fetches the commits it needs and locks each release itself, so the jobs need no checkout
# and no concurrency group.
jobs:
  # Lists the clusters that need a plan, and sets the statuses of the others. Reaches no cluster.
  detect:
    if: >-
      github.event_name == 'pull_request_target' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/plan') || contains(github.event.comment.body, '/help'))
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read
      statuses: write
    outputs:
      clusters: ${{ steps.helmbot.outputs.clusters }}
    steps:
      - id: helmbot
        uses: OWNER/helmbot@v1
        with:
          mode: detect

  # Has no deploy secrets.
  plan:
    needs: detect
    if: needs.detect.outputs.clusters != '[]'
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.detect.outputs.clusters) }}
    runs-on: ubuntu-latest
    environment: plan
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: plan
          cluster: ${{ matrix.cluster }}
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}

  # Gives a merge queue its statuses. The queue runs the pull request's own workflow, so this job has no credentials.
  queue:
    if: github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      statuses: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: queue

  # Builds an image of each folder under services, from main only, and tags it with the commit.
  build:
    if: github.ref == 'refs/heads/main' && (github.event_name == 'push' || github.event_name == 'workflow_dispatch')
    runs-on: ubuntu-latest
    environment: build
    permissions:
      contents: read
    outputs:
      tag: ${{ steps.images.outputs.tag }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: images
        env:
          REGISTRY: registry.example.com
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          docker login "$REGISTRY" --username ci --password-stdin <<< "$REGISTRY_TOKEN"
          for service in services/*; do
            docker build --push --tag "$REGISTRY/${service#services/}:$GITHUB_SHA" "$service"
          done
          echo "tag=$GITHUB_SHA" >> "$GITHUB_OUTPUT"

  dev:
    needs: build
    if: >-
      !cancelled() && (needs.build.result == 'success' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/apply') || contains(github.event.comment.body, '/revert') ||
      contains(github.event.comment.body, '/unlock')))
    runs-on: ubuntu-latest
    environment: "dev"
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    outputs:
      commit: ${{ steps.helmbot.outputs.commit }}
      inputs: ${{ steps.helmbot.outputs.inputs }}
    steps:
      - name: Install sops
        run: go install github.com/getsops/sops/v3/cmd/sops@v3.13.3 && echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - id: helmbot
        uses: OWNER/helmbot@v1
        with:
          mode: apply
          cluster: "dev"
          # For a comment nothing is built, and the empty input keeps the deployed tag.
          inputs: |
            IMAGE_TAG=${{ needs.build.outputs.tag }}
          deployments: false # GitHub records one for the job's environment.
          releases: ${{ inputs.releases }}
          drift: ${{ inputs.drift }}
          update-charts: ${{ inputs.update-charts }}
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

  staging:
    needs: dev
    if: >-
      !cancelled() && (github.event_name != 'issue_comment' && needs.dev.result == 'success' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/apply') || contains(github.event.comment.body, '/revert') ||
      contains(github.event.comment.body, '/unlock')))
    runs-on: ubuntu-latest
    environment: "staging"
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    outputs:
      commit: ${{ steps.helmbot.outputs.commit }}
      inputs: ${{ steps.helmbot.outputs.inputs }}
    steps:
      - name: Install sops
        run: go install github.com/getsops/sops/v3/cmd/sops@v3.13.3 && echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - id: helmbot
        uses: OWNER/helmbot@v1
        with:
          mode: apply
          cluster: "staging"
          # If main has moved on since that job, leave this cluster to the newer run.
          commit: ${{ needs.dev.outputs.commit }}
          inputs: ${{ needs.dev.outputs.inputs }}
          deployments: false # GitHub records one for the job's environment.
          releases: ${{ inputs.releases }}
          drift: ${{ inputs.drift }}
          update-charts: ${{ inputs.update-charts }}
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

  # The cluster's policy lets only merges deploy, so no comment starts this job.
  production:
    needs: staging
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    environment: "production"
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    outputs:
      commit: ${{ steps.helmbot.outputs.commit }}
      inputs: ${{ steps.helmbot.outputs.inputs }}
    steps:
      - name: Install sops
        run: go install github.com/getsops/sops/v3/cmd/sops@v3.13.3 && echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - id: helmbot
        uses: OWNER/helmbot@v1
        with:
          mode: apply
          cluster: "production"
          # If main has moved on since that job, leave this cluster to the newer run.
          commit: ${{ needs.staging.outputs.commit }}
          inputs: ${{ needs.staging.outputs.inputs }}
          deployments: false # GitHub records one for the job's environment.
          releases: ${{ inputs.releases }}
          drift: ${{ inputs.drift }}
          update-charts: ${{ inputs.update-charts }}
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

  # Keeps one issue about drift. Optional.
  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    environment: plan
    permissions:
      contents: read
      pull-requests: read
      issues: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: plan
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
