# What the shipped policy promises. Run it with:
#   hwlab-edge policy test edge/policies/hwlab-v02.yaml edge/policies/hwlab-v02.tests.yaml
version: 1
min_coverage: 100 # a new route needs a test

tests:
  # The edge's own answers.
  - {request: GET /, expect: local}
  - {request: GET /health/live, expect: local}
  - {request: GET /help, expect: local}
  - {request: POST /, as: admin, expect: 405}

  # Signing in needs no login.
  - {request: GET /auth/oidc/login, expect: forward}
  - {request: GET /auth/oidc/callback, expect: forward}
  - {request: GET /auth/session, expect: forward}
  - {request: POST /auth/login, expect: forward, rate_limit: 30/minute, max_body: 16KiB}
  - {request: POST /auth/logout, expect: forward}
  - {name: a link cannot sign anyone out, request: GET /auth/logout, as: user, expect: 405}

  # Signed-in users may read; others may not.
  - {request: GET /v1, as: [user, admin], expect: forward}
  - {request: GET /v1/hwpod/specs, as: user, expect: forward}
  - {request: GET /v1/device-pods, expect: 401}
  - {request: GET /v1/agent/chat/inspect, as: user, expect: forward, idle_timeout: none}
  - {request: GET /v1/agent/chat/inspect, expect: 401}

  # The account.
  - {name: keys are never compressed, request: GET /v1/api-keys, as: user, expect: forward, compress: false}
  - {request: POST /v1/api-keys/key_1/revoke, as: user, expect: forward}
  - {request: POST /v1/api-keys, expect: 401}
  - {request: PATCH /v1/workbench/workspace, as: user, expect: forward}
  - {request: PATCH /v1/workbench/workspace, expect: 401}

  # The agent needs a login, and never times out.
  - {request: POST /v1/agent/sessions, as: user, expect: forward, idle_timeout: none}
  - {request: PATCH /v1/agent/sessions/ses_1, as: user, expect: forward, idle_timeout: none}
  - {request: POST /v1/agent/chat, as: user, expect: forward, idle_timeout: none}
  - {request: POST /v1/agent/chat/steer, as: user, expect: forward, idle_timeout: none}
  - {request: POST /v1/agent/chat/cancel, as: user, expect: forward, idle_timeout: none}
  - {request: GET /v1/agent/chat/trace/trc_1/stream, as: user, expect: forward, idle_timeout: none}
  - {request: POST /v1/agent/sessions, expect: 401}
  - {request: POST /v1/agent/chat, expect: 401}
  - {request: POST /v1/agent/chat/steer, expect: 401}
  - {request: POST /v1/agent/chat/cancel, expect: 401}
  - {request: GET /v1/agent/chat/trace/trc_1/stream, expect: 401}

  # Polls are open at the edge, and compressed.
  - {request: GET /v1/agent/chat/result/trc_1, expect: forward, compress: true, idle_timeout: none}
  - {request: GET /v1/agent/chat/trace/trc_1, expect: forward, compress: true, idle_timeout: none}

  # Hardware.
  - {request: POST /v1/device-pods/pod-1/jobs, as: user, expect: forward}
  - {request: POST /v1/m3/io, as: user, expect: forward}
  - {request: POST /json-rpc, as: user, expect: forward}
  - {request: POST /v1/device-pods/pod-1/jobs, expect: 401}
  - {request: POST /v1/m3/io, expect: 401}
  - {request: POST /json-rpc, expect: 401}

  # Nobody takes a lease here, however it is spelt.
  - {request: POST /v1/device-pods/pod-1/leases, as: [anonymous, user, admin], expect: route_denied}
  - {request: GET /v1/device-pods/pod-1/leases/7, as: admin, expect: route_denied}
  - {request: DELETE /v1/device-pods/pod-1/leases/7, as: admin, expect: route_denied}
  - {request: POST /v1/device-pods/pod-1/%6Ceases/, as: admin, expect: route_denied}
  - {request: POST /v1/device-pods/pod-1/LEASES, as: admin, expect: ambiguous_path}
  - {request: POST /v1/device-pods/pod-1/jobs/../leases, as: admin, expect: path_traversal}

  # Nothing unlisted is forwarded, even for admins.
  - {name: runners do not come through here, request: POST /v1/hwpod-node-ops, as: admin, expect: 405}
  - {request: DELETE /v1/agent/sessions/ses_1, as: admin, expect: 405}
  - {request: GET /auth/users, as: admin, expect: 404}
