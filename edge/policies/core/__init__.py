"""The policy in memory: paths, patterns, routes, limits, the automaton, `match` and `decide`."""
