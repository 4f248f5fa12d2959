hwlab-cli client agent session create
hwlab-cli client agent send --wait -m "Build and flash the blinky firmware"
hwlab-cli client agent trace --tail 5
hwlab-cli client device-pod job sim-f103-01 self-test --execute --wait

echo "$HWLAB_API_KEY" | hwlab-cli client auth login --profile lab --base-url "$HWLAB_RUNTIME_WEB_URL" --stdin
hwlab-cli client auth status --profile lab
hwlab-cli client auth logout --profile lab

hwlab-cli client agent send --trace-id trc_nightly_20260601 -m "Check the UART" --wait | jq -e '.traceStatus == "completed"'
hwlab-cli client agent send --trace-id trc_nightly_20260601 -m "Check the UART" --wait | jq -e .duplicate

hwlab-cli -p "List the pods"
HWLAB_RUNTIME_WEB_URL= hwlab-cli -p "检查串口" --data-dir ./lab
