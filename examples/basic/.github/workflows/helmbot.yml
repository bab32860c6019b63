name: helmbot

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, closed]
  issue_comment:
    types: [created]
  push:
    branches: [main]
  merge_group:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:
    inputs:
      releases:
        description: Releases to apply (all if empty)
      drift:
        description: Undo changes made in the cluster
        type: boolean
      update-charts:
        description: Take the newest charts in each version range
        type: boolean

permissions: {}

# helmbot fetches the commits it needs and locks each release itself, so the jobs need no checkout
# and no concurrency group.
jobs:
  # Has no deploy secrets.
  plan:
    if: >-
      github.event_name == 'pull_request' || github.event_name == 'merge_group' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/plan') || contains(github.event.comment.body, '/help'))
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: plan
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}  # zizmor: ignore[secrets-outside-env] every branch needs it

  apply:
    if: >-
      github.event_name == 'push' || github.event_name == 'workflow_dispatch' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/apply') || contains(github.event.comment.body, '/revert') ||
      contains(github.event.comment.body, '/unlock'))
    runs-on: ubuntu-latest
    # Keep the deploy secrets in this environment, and limit it to the branch main.
    environment: deploy
    permissions:
      contents: read
      pull-requests: write
      statuses: write
      deployments: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: apply
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
          releases: ${{ inputs.releases }}
          drift: ${{ inputs.drift }}
          update-charts: ${{ inputs.update-charts }}
        env:
          HELMBOT_SECRET_DB_PASSWORD: ${{ secrets.DB_PASSWORD }}

  # Keeps one issue about drift. Optional.
  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read
      issues: write
    steps:
      - uses: OWNER/helmbot@v1
        with:
          mode: plan
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}  # zizmor: ignore[secrets-outside-env] every branch needs it
