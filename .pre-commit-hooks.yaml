# For repositories that keep a policy of their own. See docs/review.md.
- id: hwlab-policy-check
  name: Check the route policy
  description: Refuses a policy that does not load, or that has warnings.
  language: python
  entry: hwlab-edge policy check
  args: [--strict]
  files: (^|/)(hwlab-v\d+|([^/]*[-_.])?policy)\.ya?ml$
  exclude: ^\.github/
