# Prometheus below /prometheus, and the workbench on the same port.
# A named backend never gets the lab's cookie or keys, unless its route has `pass_login: true`.
version: 1

routes:
  # Reads only, so POST /-/quit, remote write and the admin API are refused.
  - id: prometheus
    methods: GET
    path: /prometheus/{rest...}
    access: authenticated
    backend: prometheus

  # Clients send a long query as a POST. It changes nothing.
  - {id: query, methods: POST, path: /prometheus/api/v1/query, access: authenticated, backend: prometheus}
  - {id: query-range, methods: POST, path: /prometheus/api/v1/query_range, access: authenticated, backend: prometheus}

  # The job that deploys the configuration has no login, so its address is its only proof.
  - id: reload
    methods: POST
    path: /prometheus/-/reload
    access: public
    networks: [127.0.0.2/32] # stands for that job's network, such as 10.0.8.0/24
    rate_limit: 10/minute
    backend: prometheus

  # Profiles cost CPU, and show the process's insides.
  - {id: no-profiles, path: "/prometheus/debug/{rest...}", access: deny}

  # The workbench. A policy cannot include another, so these repeat edge/policies/hwlab-v02.yaml, which gives the reasons.
  - {id: oidc-login, methods: GET, path: /auth/oidc/login, access: public, rate_limit: 600/minute}
  - {id: oidc-callback, methods: GET, path: /auth/oidc/callback, access: public, rate_limit: 600/minute}
  - {id: current-login, methods: GET, path: /auth/session, access: public, rate_limit: 6000/minute}
  - {id: password-login, methods: POST, path: /auth/login, access: public, max_body: 16KiB, rate_limit: 30/minute}
  - {id: logout, methods: POST, path: /auth/logout, access: public, max_body: 16KiB, rate_limit: 300/minute}
  - {id: read-api, methods: GET, path: "/v1/{rest...}", access: authenticated, compress: true}
  - {id: api-keys, methods: [GET, POST], path: "/v1/api-keys/{rest...}", access: authenticated}
  - {id: workspace, methods: [GET, PATCH], path: "/v1/workbench/workspace/{rest...}", access: authenticated, compress: true}
  - {id: agent-reads, methods: GET, path: "/v1/agent/{rest...}", access: authenticated, idle_timeout: none, compress: true}
  - {id: agent-sessions, methods: [GET, POST, PATCH], path: "/v1/agent/sessions/{rest...}", access: authenticated, idle_timeout: none, compress: true}
  - {id: agent-turn, methods: POST, path: /v1/agent/chat, access: authenticated, idle_timeout: none}
  - {id: agent-steer, methods: POST, path: /v1/agent/chat/steer, access: authenticated, idle_timeout: none}
  - {id: agent-cancel, methods: POST, path: /v1/agent/chat/cancel, access: authenticated, idle_timeout: none}
  - {id: result-poll, methods: GET, path: "/v1/agent/chat/result/{trace}", access: public, idle_timeout: none, rate_limit: 18000/minute, compress: true}
  - {id: trace-poll, methods: GET, path: "/v1/agent/chat/trace/{trace}", access: public, idle_timeout: none, rate_limit: 18000/minute, compress: true}
  - {id: trace-stream, methods: GET, path: "/v1/agent/chat/trace/{trace}/stream", access: authenticated, idle_timeout: none}
  - {id: device-pod-jobs, methods: POST, path: "/v1/device-pods/{pod}/{rest...}", access: authenticated}
  - {id: no-leases, path: "/v1/device-pods/{pod}/leases/{rest...}", access: deny}
  - {id: m3-io, methods: POST, path: /v1/m3/io, access: authenticated}
  - {id: json-rpc, methods: POST, path: /json-rpc, access: authenticated}
