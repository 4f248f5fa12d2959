"""Finds every difference in behaviour between two policies.

The diff compares decisions, not text. It runs the two policies' automata side by side, as a *product
automaton*. A state of the product is a set of paths that neither policy tells apart, so comparing the old and
new decision in every state, for every method and kind of caller, covers every possible request. The
differences are then grouped into a few changes that a person can read.

- `compare`: `Diff`, which does the comparison and the grouping. Start here.
- `product`: the states of the product automaton.
- `changes`: `Change`, and the sentence that describes an old and a new decision.
- `scopes`: describes a set of states as methods, a path pattern and exceptions.
- `report`: formats a diff as text, Markdown or JSON.
- `markdown`: escapes text for GitHub's Markdown.
"""
