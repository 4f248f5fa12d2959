version: 1
tests:
  - {request: GET /, as: anonymous, expect: forward}
  - {request: GET /boot.js, as: anonymous, expect: forward}
  - {request: GET /assets/main.js, as: anonymous, expect: forward}
  - {request: GET /health, as: anonymous, expect: forward}
  - {request: GET /auth/session, as: anonymous, expect: forward}
  - {request: POST /auth/login, as: anonymous, expect: forward}
  - {request: POST /auth/logout, as: anonymous, expect: forward}
  - {request: GET /v1/device-pods, as: user, expect: forward}
  - {request: GET /v1/api-keys, as: admin, expect: forward}
invariants:
  - {name: the API needs a login, paths: "/v1/{rest...}", as: [anonymous], never: forward}
  - {name: only admins manage keys, paths: "/v1/api-keys/{rest...}", unless: [admin], never: forward}
