version: 1
defaults:
  max_body: 1MiB
routes:
  - id: login
    methods: [POST]
    path: /auth/login
    access: public
    rate_limit: 10/minute
  - id: read
    methods: [GET]
    path: /v1/{rest...}
    access: authenticated
  - id: jobs
    methods: [POST]
    path: /v1/device-pods/{pod}/{rest...}
    access: authenticated
  - id: no-leases
    path: /v1/device-pods/{pod}/leases/{rest...}
    access: deny
  - id: admin
    methods: [GET, POST]
    path: /v1/admin/{rest...}
    access: authenticated
    roles: [admin, auditor]
  - id: rpc
    methods: [POST]
    path: /json-rpc
    access: authenticated
