version: 1
routes:
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated}
  - {id: reload, methods: POST, path: /prom/-/reload, access: public, networks: [10.0.0.0/8], rate_limit: 5/minute}
  - {id: prom, methods: GET, path: "/prom/{rest...}", access: authenticated, backend: prom}
  - {id: files, methods: GET, path: "/pub/{rest...}", access: public}
  - {id: cb, methods: POST, path: /auth/cb, access: public, rate_limit: 5/minute}
  - {id: ws, methods: GET, path: "/ws/{x}", access: authenticated, websocket: true}
