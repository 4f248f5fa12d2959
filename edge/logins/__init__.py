"""Finding out who is calling.

`credentials` finds the login cookies and API keys in a request. A *login check* turns one credential into a
`Login`, returns `Invalid` with one of the `reasons`, or raises `CheckUnavailable`. There are two kinds:
`introspection` sends the credential to a login service, which is the backend unless `settings` names another,
and `tokens` (with `jwks`) verifies a JWT in the edge. Both read the caller with `expressions`. `renewal`
reads the new cookie that a login service may issue.

`cache` keeps each result for a few seconds. `failures` limits the invalid credentials that one address can
have checked. `identify` combines all of these, and picks the one credential that is forwarded.
"""
