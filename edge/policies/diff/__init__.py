"""The difference between two policies: the product of their automata, the changes, and their reports."""
