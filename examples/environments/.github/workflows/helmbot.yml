name: helmbot

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, closed]
  issue_comment:
    types: [created]
  push:
    branches: [main]
  merge_group:
  workflow_dispatch:
    inputs:
      releases:
        description: Releases or clusters to apply (all if empty)

permissions: {}

jobs:
  # Lists the clusters that need a plan, and sets the statuses of the others. Reaches no cluster.
  detect:
    if: >-
      github.event_name == 'pull_request' || github.event_name == 'merge_group' ||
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

  plan:
    needs: detect
    if: needs.detect.outputs.clusters != '[]'
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.detect.outputs.clusters) }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: plan
          cluster: ${{ matrix.cluster }}
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}  # zizmor: ignore[secrets-outside-env] every branch needs it

  staging:
    if: >-
      github.event_name == 'push' || github.event_name == 'workflow_dispatch' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/apply') || contains(github.event.comment.body, '/revert') ||
      contains(github.event.comment.body, '/unlock'))
    runs-on: ubuntu-latest
    environment: staging
    permissions:
      contents: read
      pull-requests: write
      statuses: write
      deployments: write
    outputs:
      commit: ${{ steps.helmbot.outputs.commit }}
    steps:
      - id: helmbot
        uses: OWNER/helmbot@v1
        with:
          mode: apply
          cluster: staging
          kubeconfig: ${{ secrets.KUBECONFIG }}
          releases: ${{ inputs.releases }}
        env:
          HELMBOT_SECRET_DB_PASSWORD: ${{ secrets.DB_PASSWORD }}

  # Runs once staging has succeeded, and never for a comment.
  production:
    needs: staging
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      pull-requests: write
      statuses: write
      deployments: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: apply
          cluster: production
          # If main has moved on since staging, leave production to the newer run.
          commit: ${{ needs.staging.outputs.commit }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
          releases: ${{ inputs.releases }}
        env:
          HELMBOT_SECRET_DB_PASSWORD: ${{ secrets.DB_PASSWORD }}
