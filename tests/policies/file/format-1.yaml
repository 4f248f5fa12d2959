# A policy of format 1, with every key, unit and spelling. Later releases must open it: never edit it.
version: 1
defaults:
  max_body: 2MiB
  idle_timeout: 1.5m
  rate_limit: 600/minute
  compress: true
routes:
  - id: sign-in
    methods: post
    path: /auth/login/
    access: Public
    max_body: 16 kb
    idle_timeout: 500ms
    rate_limit: 2/second
    compress: false
    description: 登录
  - &api
    id: api
    methods: [GET, POST, PUT, PATCH, DELETE, OPTIONS]
    path: /v1/{rest...}
    access: authenticated
  - <<: *api
    id: admin
    path: /v1/admin/{rest...}
    roles: [admin, ops]
    max_body: 1GiB
    idle_timeout: none
    rate_limit: none
  - id: audit
    methods: [HEAD]
    path: /v1/admin/{log}/a%20b
    access: authenticated
    roles: auditor
    max_body: 0B
    idle_timeout: 1h
    rate_limit: 5/day
    accept_warnings: [never-wins, redundant, loosens-roles, misses-method, unlimited-public-write, hides-bundle]
  - id: files
    methods: [TRACE, CONNECT, QUERY, PROPFIND, PROPPATCH, MKCOL, COPY, MOVE, LOCK, UNLOCK, REPORT, SEARCH, PURGE]
    path: /固件/{name}
    access: authenticated
    max_body: 3MB
    idle_timeout: 30s
    rate_limit: 7/hour
  - {id: 7, methods: GET, path: /a, access: public, max_body: 4KiB, idle_timeout: 2min, rate_limit: 1/s}
  - {id: 8, methods: GET, path: /b, access: public, max_body: 1GB, rate_limit: 2/sec}
  - {id: 9, methods: GET, path: /c, access: public, rate_limit: 3/min}
  - {id: 10, methods: GET, path: /d, access: public, rate_limit: 4 / h}
  - {id: no-leases, path: "/v1/{pod}/leases", access: deny}
