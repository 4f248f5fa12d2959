# Policy tests of format 1, with every key and outcome. Later releases must open it: never edit it.
version: 1
min_coverage: 40
tests:
  - name: signing in
    request: post /auth/login?next=/
    expect: forward
    route: sign-in
    max_body: 16KB
    idle_timeout: 0.5s
    rate_limit: 2/second
    compress: false
  - {request: GET /v1/admin, as: [admin, ops], expect: forward, idle_timeout: none, rate_limit: none}
  - {request: GET /, as: anonymous, expect: local}
  - {request: GET /v1, expect: refuse}
  - {request: GET /v1, expect: 401}
  - {request: GET /v1, expect: unauthenticated}
  - {request: GET /v1/admin, as: user, expect: 403}
  - {request: GET /v1/admin, as: user, expect: role_required}
  - {request: GET /v1/a/leases, expect: route_denied}
  - {request: GET /auth, expect: 404}
  - {request: GET /auth, expect: route_not_found}
  - {request: GET /auth/login, expect: 405}
  - {request: GET /auth/login, expect: method_not_allowed}
  - {request: GET /v1/../a, expect: path_traversal}
  - {request: GET /v1//a, expect: 400}
  - {request: GET /v1//a, expect: ambiguous_path}
