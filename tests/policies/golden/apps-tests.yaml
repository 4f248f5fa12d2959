version: 1
tests:
  # These pass.
  - {request: POST /prom/-/reload, from: "::1", expect: forward}
  - {request: POST /prom/-/reload, expect: network_denied}
  - {request: POST /v1/a, as: user, origin: "https://APP.example", expect: forward, cors: true}
  - {request: GET /v1/a, as: user, origin: "null", websocket: true, expect: cross_origin}
  - {request: GET /lab, as: user, expect: forward, backend: jupyter, pass_login: false, websocket: false}
  # These fail.
  - {request: POST /prom/-/reload, from: 10.2.0.1, expect: forward}
  - {request: GET /v1/a, as: user, origin: "https://b.example", expect: forward, cors: true}
  - {request: GET /ws/a, as: user, from: 10.0.0.1, websocket: true, expect: forward}
  - {request: GET /prom, as: user, expect: forward, pass_login: false}
  - {request: GET /prom, as: user, expect: forward, backend: upstream}
