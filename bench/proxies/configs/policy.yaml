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
  - id: trace
    methods: [GET]
    path: /v1/trace
    access: authenticated
    compress: true
