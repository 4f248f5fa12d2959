version: 1
min_coverage: 80
tests:
  - {request: GET /v1/pods, as: [user, admin], expect: forward, route: read}
  - {name: jobs need a login, request: POST /v1/device-pods/a/jobs, expect: 401}
  - {request: POST /auth/login, expect: forward, rate_limit: 10/minute}
  - {request: GET /v1/admin/status, as: admin, expect: forward, route: admin}
  - {request: GET /v1/device-pods/a/leases, as: admin, expect: route_denied}
  - {request: GET /, expect: local, compress: true}
