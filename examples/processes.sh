# Sourced by each example's `run`, which first sets $here and $data. It starts programs, and stops them together.

mkdir -p "$data"
data=$(cd "$data" && pwd)
# The data and the logs hold passwords.
umask 077
# In a checkout, `make run` and .ci/install-tools put the programs here.
PATH=$PATH:$here/../../.venv/bin:$here/../../.tools/bin
pids=() names=()

need() {
  for program; do
    command -v "$program" > /dev/null || { echo "$program is not on PATH; see docs/applications.md" >&2; exit 1; }
  done
}

# start NAME TEXT COMMAND...: run COMMAND with its output in NAME.log, and wait until that log has TEXT.
start() {
  local name=$1 ready=$2
  shift 2
  : > "$data/$name.log"
  "$@" >> "$data/$name.log" 2>&1 &
  pids+=($!) names+=("$name")
  until grep -qF "$ready" "$data/$name.log"; do
    exit_if_one_stopped
    sleep 0.1
  done
}

exit_if_one_stopped() {
  for i in "${!pids[@]}"; do
    kill -0 "${pids[i]}" 2> /dev/null && continue
    echo "${names[i]} stopped. The end of $data/${names[i]}.log:" >&2
    tail "$data/${names[i]}.log" >&2
    exit 1
  done
}

# print_demo_accounts NAME: the names and passwords that `hwlab-edge demo` wrote to NAME.log.
print_demo_accounts() {
  awk '$1 == "Username:" { name = $2 } $1 == "Password:" { print "  " name "  " $2 }
       $1 == "engineer" { print "  " $1 "  " $3 }' "$data/$1.log"
}

run_until_stopped() {
  echo "Data and logs are in $data. Ctrl-C stops everything."
  while sleep 0.5; do exit_if_one_stopped; done
}

stop_all() {
  trap '' INT TERM HUP
  # In reverse order, so that the edge drains before its backend goes.
  for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
    kill "${pids[i]}" 2> /dev/null && wait "${pids[i]}" || true
  done
}

trap stop_all EXIT
trap 'exit 0' INT TERM HUP
