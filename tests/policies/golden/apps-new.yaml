version: 1
pages: {prefix: /_edge}
routes:
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated, origins: [https://App.example:443/], websocket: true}
  - {id: reload, methods: POST, path: /prom/-/reload, access: public, networks: [10.1.0.0/16, "::1", 192.168.0.0/24], rate_limit: 5/minute}
  - {id: prom, methods: GET, path: "/prom/{rest...}", access: authenticated, backend: prom, pass_login: true, keep_host: true}
  - {id: files, methods: GET, path: "/pub/{rest...}", access: public, encoded_paths: true}
  - {id: cb, methods: POST, path: /auth/cb, access: public, rate_limit: 5/minute, origins: any}
  - {id: ws, methods: GET, path: "/ws/{x}", access: authenticated, networks: 10.0.0.0/8}
  - {id: sec, path: /pub/secret, access: deny}
  - {id: lab, methods: GET, path: "/lab/{rest...}", access: authenticated, backend: jupyter}
