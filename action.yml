name: helmbot
description: Plan Helm releases on pull requests, and apply them on merge or on /apply.
branding:
  icon: anchor
  color: blue

inputs:
  mode:
    description: >-
      The job's share of the work. "plan" never writes to a cluster, "apply" handles only what does,
      and "all" does both. "detect" lists the clusters that need a job, and "queue" gives a merge queue
      its statuses; these two reach no cluster.
    default: all
  config:
    description: Path of the config, from the repository's root.
    default: helmbot.yaml
  cluster:
    description: Handle only this cluster of the config, with a comment and statuses of its own.
  name:
    description: Suffix of the statuses' names, as in helmbot/plan/NAME. Defaults to the cluster. The modes detect and queue add "/CLUSTER" to it.
  kubeconfig:
    description: >-
      A kubeconfig's path, or its content. Left out, it is KUBECONFIG, then ~/.kube/config. An empty one
      is an error. A cluster that logs in with oidc needs none.
    default: (the runner's)
  token:
    description: Token for GitHub's API and for git.
    default: ${{ github.token }}
  app-id:
    description: Id of a GitHub App to act as, instead of using the token.
  private-key:
    description: That App's private key.
  bot-login:
    description: Whom the token writes as, such as my-app[bot]. Needed only for a token that an App issued.
  releases:
    description: On workflow_dispatch, the releases to apply, separated by spaces or commas. Defaults to all.
  drift:
    description: On workflow_dispatch, also undo changes made in the cluster.
    default: "false"
  update-charts:
    description: On workflow_dispatch, move version ranges to their newest match.
    default: "false"
  commit:
    description: >-
      On push and workflow_dispatch, apply only while the default branch is at this commit. Pass an
      earlier job's output, so that nothing reaches this cluster without passing that one.
  inputs:
    description: >-
      Lines of NAME=value, for the config's expressions inputs.NAME. They are public. One that is left out
      or empty keeps its deployed value.
  deployments:
    description: Record each apply as a GitHub deployment. Turn it off in a job with an environment, for which GitHub records one.
    default: "true"
  concurrency:
    description: How many releases to work on at once.
  cache-dir:
    description: Folder for downloaded charts. Keep it between jobs with actions/cache.
  download-token:
    description: >-
      Token that can read the releases of a private copy of this action. Defaults to the input token;
      a workflow's own can read only its own repository.
  binary:
    description: Path of a helmbot binary to run, instead of downloading or building one.

outputs:
  changed:
    description: '"true" if a release changes in the plan, or changed in the apply.'
    value: ${{ steps.run.outputs.changed }}
  plan-id:
    description: The plan's id.
    value: ${{ steps.run.outputs.plan-id }}
  commit:
    description: On push and workflow_dispatch, the commit of the default branch that was applied.
    value: ${{ steps.run.outputs.commit }}
  inputs:
    description: After an apply, the job's inputs as the cluster runs them, to be given to the next cluster's job.
    value: ${{ steps.run.outputs.inputs }}
  clusters:
    description: JSON list of the clusters with changes, for a matrix.
    value: ${{ steps.run.outputs.clusters }}
  releases:
    description: JSON object with each release's action, result, chart and metadata, keyed by cluster/namespace/name.
    value: ${{ steps.run.outputs.releases }}

runs:
  using: composite
  steps:
    - id: install
      name: Install helmbot
      if: inputs.binary == ''
      shell: bash
      env:
        ACTION_PATH: ${{ github.action_path }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        DOWNLOAD_TOKEN: ${{ inputs.download-token || inputs.token }}
      run: source "$ACTION_PATH/action/install.sh"

    # Without exec, the runner's signals would reach only the shell, and a cancelled apply could not stop cleanly.
    - id: run
      name: Run helmbot
      shell: bash
      env:
        HELMBOT: ${{ inputs.binary || steps.install.outputs.binary }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_APP_ID: ${{ inputs.app-id }}
        INPUT_PRIVATE_KEY: ${{ inputs.private-key }}
        INPUT_BOT_LOGIN: ${{ inputs.bot-login }}
        INPUT_RELEASES: ${{ inputs.releases }}
        INPUT_DRIFT: ${{ inputs.drift }}
        INPUT_UPDATE_CHARTS: ${{ inputs.update-charts }}
        INPUT_COMMIT: ${{ inputs.commit }}
        INPUT_INPUTS: ${{ inputs.inputs }}
        INPUT_DEPLOYMENTS: ${{ inputs.deployments }}
        INPUT_CONCURRENCY: ${{ inputs.concurrency }}
        INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      run: exec "$HELMBOT" run
