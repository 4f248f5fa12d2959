policy=edge/policies/hwlab-v02.yaml tests=edge/policies/hwlab-v02.tests.yaml
sed -i '/id: m3-io/,/access:/ s/authenticated/public/' $policy
hwlab-edge policy diff main:$policy $policy || echo "exit $?"
hwlab-edge policy check --strict $policy || echo "exit $?"
hwlab-edge policy test $policy $tests || echo "exit $?"

git restore $policy
sed -i '/id: m3-io/a\    rate_limit: 120/minute' $policy
echo '  - {request: POST /v1/m3/io, as: user, expect: forward, rate_limit: 120/minute}' >> $tests
hwlab-edge policy diff main:$policy $policy --fail-on widened
hwlab-edge policy check --strict $policy
hwlab-edge policy test $policy $tests

hwlab-edge policy diff main:$policy $policy --fail-on never --format json | jq -er '.changes[].summary'

cat > pods.tests.yaml <<'END'
version: 1
tests:
  - name: a job needs a login
    request: POST /v1/device-pods/pod-1/jobs
    expect: 401
  - request: POST /v1/device-pods/pod-1/jobs
    as: [user, admin]
    expect: forward
    route: device-pod-jobs
    max_body: 1MiB
  - {request: GET /v1/device-pods/pod-1/leases, as: admin, expect: route_denied}
END
hwlab-edge policy test $policy pods.tests.yaml --min-coverage 10

hwlab-edge policy test $policy main:$tests

hwlab-edge policy explain $policy POST /v1/device-pods/pod-1/leases --as admin
hwlab-edge policy table $policy --as anonymous

curl -fsS -H "Authorization: Bearer $HWLAB_API_KEY" "$HWLAB_RUNTIME_WEB_URL/v1/openapi.json" > openapi.json
hwlab-edge policy drift $policy openapi.json
