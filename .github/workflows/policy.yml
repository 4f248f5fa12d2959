# Checks the route policy, and tells the reviewer what a pull request does to it.
# To use it in another repository, copy it and edit the four values under `env`.
name: Policy

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]

permissions:
  contents: read

env:
  HWLAB_EDGE: . # what pip installs: elsewhere, git+URL@COMMIT or the URL of a wheel
  POLICY: edge/policies/hwlab-v02.yaml
  POLICY_TESTS: edge/policies/hwlab-v02.tests.yaml # the file is optional
  OPENAPI: openapi.json # the backend's document; the file is optional

defaults:
  run:
    shell: bash

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      # Widening access, or failing the base branch's tests, fails the job until the pull request has this label.
      FAIL_ON: ${{ contains(github.event.pull_request.labels.*.name, 'policy-widening-approved') && 'never' || 'widened' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # HEAD is the merge, and its first parent, HEAD^1, is the base branch
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        id: install
        run: pip install "$HWLAB_EDGE"

      # A pull request that moves the files is still judged by the ones that the base branch names.
      - name: Find the base files
        run: |
          workflow=${GITHUB_WORKFLOW_REF#"$GITHUB_REPOSITORY/"}
          { git show "HEAD^1:${workflow%%@*}" 2> /dev/null || true; } |
            sed -nE "s/^  (POLICY|POLICY_TESTS): *[\"']?([^\"'#]*[^\"'#[:space:]]).*/BASE_\1=\2/p" >> "$GITHUB_ENV"

      - name: Check
        run: hwlab-edge policy check --strict --format github "$POLICY"

      # The later steps run after a failure too, so that one push shows every problem.
      - name: Test
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          in_base=$(git ls-tree HEAD^1 -- "${BASE_POLICY_TESTS:-$POLICY_TESTS}")
          if [[ -e $POLICY_TESTS ]]; then
            hwlab-edge policy test --format github "$POLICY" "$POLICY_TESTS"
          elif [[ $in_base && $FAIL_ON != never ]]; then
            echo "::error::This pull request removes the policy's tests, which needs the approval label."
            exit 1
          else
            echo "::notice::There is no $POLICY_TESTS, so the policy has no tests or invariants."
          fi

      # The pull request can edit its own tests, but not these. They cannot cover its new routes.
      - name: Base tests
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          base=${BASE_POLICY_TESTS:-$POLICY_TESTS}
          in_base=$(git ls-tree HEAD^1 -- "$base")
          run_tests() { hwlab-edge policy test --min-coverage 0 "$@" "$POLICY" "HEAD^1:$base" 2>&1; }
          if [[ $in_base ]] && ! report=$(run_tests); then
            printf '## The policy fails the tests of the base branch\n\n    %s\n\n' "${report//$'\n'/$'\n'    }" |
              tee -a "$GITHUB_STEP_SUMMARY"
            [[ $FAIL_ON == never ]] || run_tests --format github
          fi

      - name: Drift
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          # hwlab-edge's own repository has no document on file. Its built-in backend prints one.
          if [[ $HWLAB_EDGE == . ]]; then python -m tests.devapi.print_openapi > "$OPENAPI"; fi
          in_base=$(git ls-tree HEAD^1 -- "$OPENAPI")
          if [[ -e $OPENAPI || $in_base ]]; then hwlab-edge policy drift "$POLICY" "$OPENAPI"; fi

      - name: Diff
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          base=${BASE_POLICY:-$POLICY}
          in_base=$(git ls-tree HEAD^1 -- "$base")
          if [[ $in_base ]] && hwlab-edge policy check "HEAD^1:$base" > /dev/null; then
            compared=("HEAD^1:$base" "$POLICY")
            if [[ -f $OPENAPI ]]; then compared+=(--routes "$OPENAPI"); fi
            hwlab-edge policy diff --format html "${compared[@]}" > "$RUNNER_TEMP/policy-diff.html" || true
            hwlab-edge policy diff --format markdown --fail-on "$FAIL_ON" "${compared[@]}" |
              tee -a "$GITHUB_STEP_SUMMARY"
          else
            printf '## Route policy\n\nThe base branch has no policy that loads. This is all of the new one.\n\n' |
              tee -a "$GITHUB_STEP_SUMMARY"
            hwlab-edge policy table --format markdown "$POLICY" | tee -a "$GITHUB_STEP_SUMMARY"
            # A first policy widens nothing. One that replaces a broken file might.
            [[ ! $in_base || $FAIL_ON == never ]]
          fi

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: policy-diff
          path: ${{ runner.temp }}/policy-diff.html
          if-no-files-found: ignore
          overwrite: true
