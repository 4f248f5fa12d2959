hwlab-cli client agent session create
hwlab-cli client agent send --wait -m "Build and flash the blinky firmware"

api() { curl -sS --fail-with-body -H "Authorization: Bearer $HWLAB_API_KEY" -H "Content-Type: application/json" \
  "$HWLAB_RUNTIME_WEB_URL$@"; }
session=$(api /v1/agent/sessions -d '{}' | jq -r .session.sessionId)
trace=$(api /v1/agent/chat -d "{\"sessionId\": \"$session\", \"message\": \"Check the UART\"}" | jq -r .traceId)
while [ "$(api /v1/agent/chat/result/$trace | jq -r .status)" = running ]; do sleep 1; done
api /v1/agent/chat/result/$trace | jq -er .finalResponse.text

cat > policy.yaml <<'EOF'
version: 1
routes:
  - {id: sign-in, methods: [POST], path: /auth/login, access: public, rate_limit: 10/minute}
  - {id: api, methods: [GET, POST], path: "/api/{rest...}", access: authenticated}
  - {id: admin, methods: [GET, POST], path: "/api/admin/{rest...}", access: authenticated, roles: [admin]}
EOF
hwlab-edge policy check policy.yaml
hwlab-edge policy explain policy.yaml GET /api/admin/users --as user

cp edge/policies/hwlab-v02.yaml candidate.yaml    # then edit it
hwlab-edge policy diff edge/policies/hwlab-v02.yaml candidate.yaml --fail-on widened
hwlab-edge policy test candidate.yaml edge/policies/hwlab-v02.tests.yaml
