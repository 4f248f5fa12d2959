version: 1
defaults:
  max_body: 2MiB
routes:
  - id: login
    methods: [POST]
    path: /auth/login
    access: public
    max_body: 1MiB
    rate_limit: 5/minute
  - id: read
    methods: [GET]
    path: /v1/{rest...}
    access: authenticated
  - id: jobs
    methods: [POST]
    path: /v1/device-pods/{pod}/{rest...}
    access: public
    max_body: 1MiB
  - id: no-leases
    path: /v1/device-pods/{pod}/leases/{rest...}
    access: deny
  - id: admin
    methods: [GET, POST]
    path: /v1/admin/{rest...}
    access: authenticated
    roles: [admin]
  - id: rpc
    methods: [POST]
    path: /json-rpc
    access: authenticated
  - id: 固件
    methods: [GET]
    path: /firmware/{image}
    access: authenticated
  - id: admin-status
    methods: [GET]
    path: /v1/admin/status
    access: authenticated
