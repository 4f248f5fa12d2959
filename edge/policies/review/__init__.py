"""What a reviewer runs on one policy: lint, explain, table, policy tests and drift."""
