# Uses the checkout's own .venv, so that the policy is judged by the code beside it.
repos:
  - repo: local
    hooks:
      - id: policy-check
        name: Check the route policy
        language: system
        entry: .venv/bin/hwlab-edge policy check --strict edge/policies/hwlab-v02.yaml
        files: ^edge/policies/
        pass_filenames: false
      - id: policy-test
        name: Test the route policy
        language: system
        entry: .venv/bin/hwlab-edge policy test edge/policies/hwlab-v02.yaml edge/policies/hwlab-v02.tests.yaml
        files: ^edge/policies/
        pass_filenames: false
