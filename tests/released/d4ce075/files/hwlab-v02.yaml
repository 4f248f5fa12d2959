# yaml-language-server: $schema=policy.schema.json
#
# What the lab's front door forwards to cloud-api, and for whom. To read it:
#   - Nothing unlisted is forwarded, and order means nothing.
#   - A matching deny always wins. Otherwise the narrowest matching path does.
#   - {name} is any one segment; a last {name...} is zero or more. GET covers HEAD.
#   - cloud-api checks every forwarded request again: it stays the authority on permissions.
# To see what an edit does: hwlab-edge policy diff HEAD:edge/policies/hwlab-v02.yaml edge/policies/hwlab-v02.yaml
version: 1

defaults:
  max_body: 1MiB
  idle_timeout: 120s # silence from cloud-api; there is never a total time-out

routes:
  # Signing in and out. These are open, since their callers have no login yet. A public route's rate
  # limit counts per address, and a whole classroom may arrive at once from behind one.
  - id: oidc-login
    methods: [GET]
    path: /auth/oidc/login
    access: public
    rate_limit: 600/minute
    description: Start signing in with the identity provider.

  - id: oidc-callback
    methods: [GET]
    path: /auth/oidc/callback
    access: public
    rate_limit: 600/minute
    description: Where the identity provider sends the browser back.

  - id: current-login
    methods: [GET]
    path: /auth/session
    access: public
    rate_limit: 6000/minute
    description: Who is signed in, if anyone.

  - id: password-login
    methods: [POST]
    path: /auth/login
    access: public
    max_body: 16KiB
    rate_limit: 30/minute # low, to slow down password guessing
    description: The fallback password form.

  - id: logout
    methods: [POST]
    path: /auth/logout
    access: public # so that an expired cookie can still be cleared
    max_body: 16KiB
    rate_limit: 300/minute
    description: Sign out.

  # Reading. Signed-in users may read all of the API, so a new read route of cloud-api needs no edit here.
  - id: read-api
    methods: [GET]
    path: /v1/{rest...}
    access: authenticated
    compress: true
    description: Read anything in the API that no narrower route covers.

  # The account.
  - id: api-keys
    methods: [GET, POST]
    path: /v1/api-keys/{rest...}
    access: authenticated
    compress: false # answers hold secrets, which compressed sizes can give away
    description: List, create, revoke and regenerate API keys.

  - id: workspace
    methods: [GET, PATCH]
    path: /v1/workbench/workspace/{rest...}
    access: authenticated
    compress: true
    description: The workspace that all tabs and CLI profiles of an account share.

  # The Code Agent. It may think or build in silence for a long time, so none of its routes times out.
  - id: agent-reads
    methods: [GET]
    path: /v1/agent/{rest...}
    access: authenticated
    idle_timeout: none
    compress: true
    description: Inspect conversations and turns.

  - id: agent-sessions
    methods: [GET, POST, PATCH]
    path: /v1/agent/sessions/{rest...}
    access: authenticated
    idle_timeout: none
    compress: true
    description: Create, list, select and update agent sessions.

  - id: agent-turn
    methods: [POST]
    path: /v1/agent/chat
    access: authenticated
    idle_timeout: none
    description: Start a turn.

  - id: agent-steer
    methods: [POST]
    path: /v1/agent/chat/steer
    access: authenticated
    idle_timeout: none
    description: Send a message into a running turn.

  - id: agent-cancel
    methods: [POST]
    path: /v1/agent/chat/cancel
    access: authenticated
    idle_timeout: none
    description: Cancel a running turn.

  # Following a turn. These are open at the edge, and cloud-api judges the caller. 100 people behind one
  # address, each with two tabs that poll every second, make 12,000 requests a minute on each poll route.
  - id: result-poll
    methods: [GET]
    path: /v1/agent/chat/result/{trace}
    access: public
    idle_timeout: none
    rate_limit: 18000/minute
    compress: true
    description: Poll a turn's result.

  - id: trace-poll
    methods: [GET]
    path: /v1/agent/chat/trace/{trace}
    access: public
    idle_timeout: none
    rate_limit: 18000/minute
    compress: true # every poll carries the whole trace, up to 10 MB
    description: Poll a turn's trace.

  - id: trace-stream
    methods: [GET]
    path: /v1/agent/chat/trace/{trace}/stream
    access: authenticated # unlike a poll, it holds a connection for as long as it likes
    idle_timeout: none
    description: Follow a turn's trace as a stream.

  # Hardware.
  - id: device-pod-jobs
    methods: [POST]
    path: /v1/device-pods/{pod}/{rest...}
    access: authenticated
    description: Start jobs and operations on a device pod.

  - id: no-leases
    path: /v1/device-pods/{pod}/leases/{rest...}
    access: deny # for every method and every role
    description: Leases are not offered here. Runners reach cloud-api directly.

  - id: m3-io
    methods: [POST]
    path: /v1/m3/io
    access: authenticated
    description: Read and drive a board's inputs and outputs.

  - id: json-rpc
    methods: [POST]
    path: /json-rpc
    access: authenticated
    description: The JSON-RPC endpoint.
