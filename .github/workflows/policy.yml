# Checks the route policy, and tells the reviewer what a pull request does to it.
name: Policy

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

env:
  POLICY: edge/policies/hwlab-v02.yaml
  POLICY_TESTS: edge/policies/hwlab-v02.tests.yaml

defaults:
  run:
    shell: bash

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # HEAD is the merge, and its first parent is the branch being merged into
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip

      - name: Install
        id: install
        run: pip install .

      - name: Check
        run: hwlab-edge policy check --strict --format github "$POLICY"

      # The later steps run after a failure too, so that one push shows every problem.
      - name: Test
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: hwlab-edge policy test --format github "$POLICY" "$POLICY_TESTS"

      - name: Drift
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          python -m tests.devapi.print_openapi > "$RUNNER_TEMP/openapi.json"
          hwlab-edge policy drift "$POLICY" "$RUNNER_TEMP/openapi.json"

      # A change that widens access fails the job until the pull request has the label below.
      - name: Diff
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        env:
          FAIL_ON: ${{ contains(github.event.pull_request.labels.*.name, 'policy-widening-approved') && 'never' || 'widened' }}
        run: |
          hwlab-edge policy diff --format markdown --fail-on "$FAIL_ON" "HEAD^1:$POLICY" "$POLICY" |
            tee -a "$GITHUB_STEP_SUMMARY"
