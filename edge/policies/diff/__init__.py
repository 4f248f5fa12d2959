"""Finds every difference in behaviour between two policies.

The diff compares decisions, not text. It runs the two policies' automata side by side, as a *product
automaton*. A state of the product is a set of paths that neither policy tells apart, so comparing the old and
new decision in every state, for every method and each class of caller, address and origin, covers every
possible request. The differences are then grouped into a few changes that a person can read.

- `compare`: `Diff`, which does the comparison and the grouping. Start here.
- `product`, `grid`: the states of the product automaton, and its cells: a state with a method.
- `effects`: compares an old and a new decision for each class of request, and words the differences.
- `addresses`, `grants`: the classes of client addresses; and of origins, upgrades and encoded paths.
- `causes`: the routes and lines that cause a change.
- `regrouping`, `allowances`: the side effects of splitting or merging routes.
- `changes`: `Change`, the result. `examples` ranks the requests that could show one.
- `scopes`: describes a set of states as methods, a path pattern and exceptions.
- `evidence`: the real operations and the recorded requests under each change.
- `wording`: the sentences of a report. `report` makes text, Markdown or JSON of them, and `page` HTML.
- `matrix`: the paths by callers, for `page`.
- `markdown`: escapes text for GitHub's Markdown.
"""
