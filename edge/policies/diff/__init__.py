"""Finds every difference in behaviour between two policies.

The diff compares decisions, not text. It runs the two policies' automata side by side, as a *product
automaton*. A state of the product is a set of paths that neither policy tells apart, so comparing the old and
new decision in every state, for every method and each class of caller, address and origin, covers every
possible request. The differences are then grouped into a few changes that a person can read.

- `compare`: `Diff`, which does the comparison and the grouping. Start here.
- `product`: the states of the product automaton.
- `effects`: compares an old and a new decision for each class of request, and words the differences.
- `addresses`, `grants`: the classes of client addresses; and of origins, upgrades and encoded paths.
- `causes`: the routes and lines that cause a change.
- `regrouping`: the side effects of splitting or merging routes.
- `changes`: `Change`, the result.
- `scopes`: describes a set of states as methods, a path pattern and exceptions.
- `report`: formats a diff as text, Markdown or JSON.
- `markdown`: escapes text for GitHub's Markdown.
"""
