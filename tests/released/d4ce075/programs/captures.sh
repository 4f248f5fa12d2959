hwlab-edge serve --upstream "$HWLAB_RUNTIME_WEB_URL" --port 18080 --record visit.har > edge.log 2>&1 &
edge=$!
curl -fs --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:18080/health/live
hwlab-cli -p "Check the UART" --base-url http://127.0.0.1:18080
kill $edge; wait $edge

hwlab-edge redact visit.har -o shareable.har

hwlab-edge replay visit.har --policy edge/policies/hwlab-v02.yaml
cp edge/policies/hwlab-v02.yaml candidate.yaml
echo '  - {id: no-turns, methods: [POST], path: /v1/agent/chat, access: deny}' >> candidate.yaml
hwlab-edge replay visit.har --policy candidate.yaml || test $? = 1
hwlab-edge policy diff edge/policies/hwlab-v02.yaml candidate.yaml --traffic visit.har --fail-on widened

echo "$HWLAB_API_KEY" > key.txt
hwlab-edge replay visit.har --target "$HWLAB_RUNTIME_WEB_URL" --api-key-file key.txt --allow-writes || test $? = 1

mkdir -p checks && cat > checks/test_traffic.py <<'END'
def test_the_policy_admits_a_real_visit(replay_capture):
    report = replay_capture("visit.har", "edge/policies/hwlab-v02.yaml")
    assert report.skipped == 0
END
python -m pytest -q checks
