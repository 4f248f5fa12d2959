# For repositories that keep a policy of their own. See docs/review.md.
- id: hwlab-policy-check
  name: Check the route policy
  description: Refuses a policy that does not load, or that has warnings.
  language: python
  entry: hwlab-edge policy check --skip-others
  args: [--strict]
  files: (^|/)(hwlab-v\d+|([^/]*[-_.])?policy)\.ya?ml$
  exclude: ^\.github/
- id: hwlab-policy-test
  name: Test the route policy
  description: Refuses a policy that fails a test or breaks an invariant. Set args to the two files.
  language: python
  entry: hwlab-edge policy test
  args: [policy.yaml, policy.tests.yaml]
  files: \.ya?ml$
  pass_filenames: false
