version: 1
defaults:
  idle_timeout: 600s
routes:
  - id: public
    methods: [GET]
    path: /public/{rest...}
    access: public
  - id: guarded
    methods: [GET]
    path: /v1/{rest...}
    access: authenticated
  # Left out where it is not needed, because older revisions reject the key. {% if websockets %}
  - id: socket
    methods: [GET]
    path: /v1/socket
    access: authenticated
    websocket: true
  # {% endif %}
  - id: trace
    methods: [GET]
    path: /v1/trace
    access: authenticated
    compress: true
