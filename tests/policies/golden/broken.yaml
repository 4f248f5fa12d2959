version: 1
defaults:
  idle_timeout: 600
routes:
  - id: status
    methods: [GET]
    path: /v1/{kind}/status
    access: public
  - id: pods
    methods: [GET]
    path: /v1/device-pods/{pod}
    access: authenticated
  - id: pods
    method: POST
    path: /v1/jobs/*
    access: off
