version: 1
min_coverage: 100
tests:
  # Signed-in users read and query, and Prometheus does not get their login.
  - {request: GET /prometheus/graph, expect: unauthenticated}
  - {request: GET /prometheus/graph, as: user, expect: forward, backend: prometheus, pass_login: false}
  - {request: POST /prometheus/api/v1/query, as: user, expect: forward, pass_login: false}
  - {request: POST /prometheus/api/v1/query_range, as: user, expect: forward, pass_login: false}

  # One network reloads. No role does.
  - {request: POST /prometheus/-/reload, from: 127.0.0.2, expect: forward, pass_login: false}
  - {request: POST /prometheus/-/reload, from: 127.0.0.1, as: [anonymous, admin], expect: network_denied}
  - {request: PUT /prometheus/-/reload, from: 127.0.0.1, as: admin, expect: refuse}

  # Nobody stops Prometheus, writes to it or profiles it.
  - {request: POST /prometheus/-/quit, from: 127.0.0.2, as: admin, expect: refuse}
  - {request: POST /prometheus/api/v1/write, as: admin, expect: refuse}
  - {request: POST /prometheus/api/v1/admin/tsdb/delete_series, as: admin, expect: refuse}
  - {request: GET /prometheus/debug/pprof/heap, as: admin, expect: route_denied}

  # The workbench.
  - {request: GET /, expect: local}
  - {request: GET /auth/oidc/login, expect: forward}
  - {request: GET /auth/oidc/callback, expect: forward}
  - {request: GET /auth/session, expect: forward, pass_login: true}
  - {request: POST /auth/login, expect: forward}
  - {request: POST /auth/logout, expect: forward}
  - {request: GET /v1/device-pods, expect: unauthenticated}
  - {request: GET /v1/device-pods, as: user, expect: forward, pass_login: true}
  - {request: POST /v1/api-keys, as: user, expect: forward}
  - {request: PATCH /v1/workbench/workspace, as: user, expect: forward}
  - {request: GET /v1/agent/chat/inspect, as: user, expect: forward}
  - {request: POST /v1/agent/sessions, as: user, expect: forward}
  - {request: POST /v1/agent/chat, as: user, expect: forward}
  - {request: POST /v1/agent/chat/steer, as: user, expect: forward}
  - {request: POST /v1/agent/chat/cancel, as: user, expect: forward}
  - {request: GET /v1/agent/chat/result/t1, expect: forward}
  - {request: GET /v1/agent/chat/trace/t1, expect: forward}
  - {request: GET /v1/agent/chat/trace/t1/stream, as: user, expect: forward}
  - {request: POST /v1/device-pods/pod-1/jobs, as: user, expect: forward}
  - {request: POST /v1/device-pods/pod-1/leases, as: admin, expect: route_denied}
  - {request: POST /v1/m3/io, as: user, expect: forward}
  - {request: POST /json-rpc, as: user, expect: forward}
