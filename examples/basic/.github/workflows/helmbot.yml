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
        description: Releases to apply (all if empty)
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
  # Has no deploy secrets.
  plan:
    if: >-
      github.event_name == 'pull_request_target' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/plan') || contains(github.event.comment.body, '/help'))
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

  apply:
    if: >-
      github.event_name == 'push' || github.event_name == 'workflow_dispatch' ||
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/apply') || contains(github.event.comment.body, '/revert') ||
      contains(github.event.comment.body, '/unlock'))
    runs-on: ubuntu-latest
    environment: deploy
    permissions:
      contents: read
      pull-requests: write
      statuses: write
      deployments: write # Used only if you turn on the input deployments.
    steps:
      - id: helmbot
        uses: OWNER/helmbot@v1
        with:
          mode: apply
          deployments: false # GitHub records one for the job's environment.
          releases: ${{ inputs.releases }}
          drift: ${{ inputs.drift }}
          update-charts: ${{ inputs.update-charts }}
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
        env:
          HELMBOT_SECRET_DB_PASSWORD: ${{ secrets.DB_PASSWORD }}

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
