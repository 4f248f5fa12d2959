cat > policy.yaml <<'END'
version: 1
defaults:
  max_body: 256KiB
routes:
  - id: sign-in
    methods: [POST]
    path: /auth/login
    access: public
    rate_limit: 10/minute
  - id: api
    methods: [GET, POST]
    path: /api/{rest...}
    access: authenticated
    compress: true
  - id: admin
    methods: [GET, POST]
    path: /api/admin/{rest...}
    access: authenticated
    roles: [admin]
  - id: no-debug
    path: /api/{service}/debug/{rest...}
    access: deny
    description: Debug pages stay inside the cluster.
END
hwlab-edge policy check --strict policy.yaml
hwlab-edge policy table policy.yaml

hwlab-edge policy schema > policy.schema.json
sed -i '1i # yaml-language-server: $schema=policy.schema.json' policy.yaml

hwlab-edge policy table edge/policies/hwlab-v02.yaml --as anonymous
