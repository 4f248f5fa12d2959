"""Mutation tests: change the code in one small way at a time, and see whether a test fails.

- `mutants`: makes the mutants of a file, with mutmut's operators.
- `runner`: runs the tests against one mutant, in a forked process.
- `campaign`: the pytest plugin that chooses the tests for each mutant, and records the outcomes.

mutmut's own runner is not used. It skips properties and cached functions, and it collects the tests again for
each mutant, which costs more than running them.
"""
