# The reusable workflow that answers a repository's issues. docs/action.md says how to call it.
name: Answer

on:
  workflow_call:
    inputs:
      gpu-runner:
        description: The label of a Linux runner with an NVIDIA GPU. Without one, nothing runs on a GPU.
        type: string
        default: ""
      macos:
        description: Start a hosted Mac for the reports that need one.
        type: boolean
        default: true
      daily-runs:
        description: The runs that one person may start in 24 hours, up to 100.
        type: number
        default: 20
      shadow:
        description: Post nothing, and put each answer in the summary of its run.
        type: boolean
        default: false

permissions: {}

# A schedule could otherwise write to the cache that the repository's own builds restore.
cache-mode: none

env:
  WHICHOP_ACTION_POOLS: cpu browser ${{ inputs.macos && 'macos-arm' || '' }} ${{ inputs.gpu-runner && 'linux-gpu' || '' }}
  WHICHOP_PERSON_DAILY_RUNS: ${{ inputs.daily-runs }}
  WHICHOP_SHADOW: ${{ inputs.shadow }}

jobs:
  plan:
    if: ${{ !github.event.issue.pull_request && github.event.comment.user.type != 'Bot' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      actions: read # counts a person's runs
      contents: read # .github/whichop.yml
      issues: read # the thread
    outputs:
      pools: ${{ steps.plan.outputs.pools }}
      post: ${{ steps.plan.outputs.post }}
      stop: ${{ steps.plan.outputs.stop }}
      person: ${{ steps.plan.outputs.person }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: whichop
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: whichop/infra/action/install
      - id: plan
        run: whichop action plan --dir "$RUNNER_TEMP/job"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - if: steps.plan.outputs.post == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          # The daily limit counts the artifacts of this name.
          name: whichop-plan-${{ steps.plan.outputs.person }}
          path: ${{ runner.temp }}/job/plan.json
          retention-days: 2
          overwrite: true

  run:
    needs: plan
    if: needs.plan.outputs.pools != '[]'
    strategy:
      fail-fast: false
      matrix:
        pool: ${{ fromJSON(needs.plan.outputs.pools) }}
    runs-on: ${{ matrix.pool == 'linux-gpu' && inputs.gpu-runner || matrix.pool == 'macos-arm' && 'macos-15' || 'ubuntu-24.04' }}
    timeout-minutes: 200
    # Strangers' code runs here.
    permissions: {}
    concurrency:
      group: whichop-run-${{ github.event.issue.number }}-${{ matrix.pool }}
    env:
      POOL: ${{ matrix.pool }}
      # The index's own torch brings gigabytes of CUDA libraries.
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: whichop
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: whichop/infra/action/prepare-host
      - run: whichop/infra/action/install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: whichop-plan-${{ needs.plan.outputs.person }}
          path: ${{ runner.temp }}/job
      - run: whichop action run --dir "$RUNNER_TEMP/job" --pool "$POOL"
        timeout-minutes: ${{ github.event.issue && 45 || 180 }}
      # What was found before a time-out still counts.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: whichop-results-${{ matrix.pool }}
          path: ${{ runner.temp }}/job/results
          retention-days: 2
          overwrite: true

  # Joining a group with `cancel-in-progress` ends its jobs, and needs no right to cancel runs.
  stop:
    needs: plan
    if: needs.plan.outputs.stop == 'true'
    strategy:
      matrix:
        pool: [cpu, browser, linux-gpu, macos-arm]
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions: {}
    concurrency:
      group: whichop-run-${{ github.event.issue.number }}-${{ matrix.pool }}
      cancel-in-progress: true
    steps:
      - run: echo Stopped.

  post:
    needs: [plan, run]
    # Also after a job that failed, timed out or was displaced: a command always gets an answer.
    if: ${{ always() && needs.plan.outputs.post == 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read # .github/whichop.yml
      issues: write # the comment, its label, reactions and the digest
    concurrency:
      group: whichop-post-${{ github.event.issue.number }}
      queue: max
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: whichop
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: whichop/infra/action/install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          name: whichop-plan-${{ needs.plan.outputs.person }}
          path: ${{ runner.temp }}/job
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          pattern: whichop-results-*
          merge-multiple: true
          path: ${{ runner.temp }}/job/results
      - run: whichop action post --dir "$RUNNER_TEMP/job"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: whichop-files
          path: ${{ runner.temp }}/job/files
          if-no-files-found: ignore
          retention-days: 30
          overwrite: true
