# The demo's workbench as an application behind another proxy. See docs/authz.md.
version: 1

# authz serves no page itself, so the application's files need routes too.
pages: {prefix: /_edge, help: false, bundle: false}

routes:
  - {id: page, methods: [GET], path: /, access: public}
  - {id: boot, methods: [GET], path: /boot.js, access: public}
  - {id: assets, methods: [GET], path: "/assets/{file}", access: public}
  - {id: health, methods: [GET], path: "/health/{check...}", access: public}
  - {id: current-login, methods: [GET], path: /auth/session, access: public}
  - {id: sign-in, methods: [POST], path: /auth/login, access: public, rate_limit: 60/minute}
  - {id: sign-out, methods: [POST], path: /auth/logout, access: public, rate_limit: 60/minute}
  - {id: api, methods: [GET, POST, PUT, PATCH, DELETE], path: "/v1/{rest...}", access: authenticated}
  - id: keys
    methods: [GET, POST, PUT, PATCH, DELETE]
    path: /v1/api-keys/{rest...}
    access: authenticated
    roles: [admin]
