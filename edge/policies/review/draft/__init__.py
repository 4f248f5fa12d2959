"""Drafts a least-privilege policy from OpenAPI operations and from requests that were seen.

An *endpoint* is a pattern, a method and a caller. Its *tally* counts what the sources show there. Each step
that shortens the draft moves endpoints to a wider pattern, and the tally remembers the literals that the
move hid. So the last step can tell which endpoints may have a request inside any pattern, and gives that
pattern the strictest *terms* that still forward them all. Start at `build`.

- `words`: the words that name resources, and those that deserve a route of their own.
- `segments`: tells ids and secrets from words.
- `shapes`: turns a request's path, or an operation's template, into a pattern.
- `tallies`: `Endpoint` and `PathTally`.
- `collect`: takes in the sources, in bounded memory.
- `names`: finds the places that hold names, such as those of users.
- `index`: finds the patterns that contain or overlap a pattern.
- `roles`: chooses the fewest roles that explain who succeeded and who was refused.
- `terms`: who may call a pattern, and with which keys.
- `prepare`: joins HEAD to GET, joins the readings of encoded paths, and closes what is doubtful.
- `spellings`: resolves literals that differ only in case, and places the edge's own pages.
- `fold`: replaces dense subtrees with `{rest...}`.
- `routes`: resolves ties, drops what is redundant, and merges methods.
- `comments`: words a route's evidence, and what a reviewer must check.
- `text`: writes the YAML.
- `build`: runs the steps, and checks the result with the real loader and `lint`.
"""
