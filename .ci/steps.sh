# shellcheck shell=bash
# Sourced by .ci/run and .ci/long. Steps may run side by side, and each prints all its output at once when it ends.

# The tests start Python thousands of times, and a version manager's shim would add a tenth of a second to each.
python=$(python3 -c 'import sys; print(sys.executable)' 2>/dev/null) || true
[[ $python == "$(command -v python3)" ]] || PATH=${python%/*}:$PATH

# Each job gets a process group, so that it can be stopped whole, and does not ignore SIGINT.
set -m
logs=$(mktemp -d)
chosen=()
: >"$logs/times"

# An interrupted run shows how far its steps got.
clean_up() {
  local job log
  for job in $(jobs -p); do kill -- "-$job" 2>/dev/null || true; done
  for log in "$logs"/*.log; do
    [[ ! -e $log ]] || { echo "=== $(basename "$log" .log) was interrupted"; cat "$log"; }
  done
  rm -rf "$logs"
}
trap clean_up EXIT
trap 'trap "" INT TERM; exit 130' INT TERM

# Only the steps that are named will run, or all if none is.
choose() { # 'KNOWN…' NAME…
  local name
  chosen=("${@:2}")
  for name in "${chosen[@]}"; do
    [[ " $1 " == *" $name "* ]] || { echo "There is no step $name. Choose from: $1" >&2; exit 2; }
  done
}

is_chosen() { ((${#chosen[@]} == 0)) || [[ " ${chosen[*]} " == *" $1 "* ]]; }

# Runs a step whether or not it was chosen, and returns its status.
required_step() { # NAME COMMAND…
  local began=$SECONDS status=0 log=$logs/$1.log verdict=passed
  flock "$logs" echo "... $1 started at $began s"
  "${@:2}" </dev/null >"$log" 2>&1 || status=$? verdict=FAILED
  ((status == 0)) || echo "$1" >>"$logs/failed"
  printf '%6d s  %s %s\n' $((SECONDS - began)) "$1" $verdict >>"$logs/times"
  echo "=== $1 $verdict after $((SECONDS - began)) s" >>"$log"
  flock "$logs" cat <(echo "=== $1") "$log"
  mv "$log" "$logs/$1.$verdict"
  return $status
}

# A failure is counted, and the run goes on.
step() { # NAME COMMAND…
  if is_chosen "$1"; then required_step "$@" || true; fi
}

# Starts a step once fewer than SLOTS jobs are running.
queue() { # NAME COMMAND…
  while (($(jobs -pr | wc -l) >= SLOTS)); do wait -n || true; done
  step "$@" &
}

finish() {
  local log
  wait
  # A log is left if something killed the job that ran its step.
  for log in "$logs"/*.log; do
    [[ ! -e $log ]] || basename "$log" .log >>"$logs/failed"
  done
  # Many systems keep only the end of a long log.
  for log in "$logs"/*.FAILED; do
    [[ ! -e $log ]] || { echo "=== the end of $(basename "$log" .FAILED), again"; tail -n 60 "$log" | cut -c-400; }
  done
  sort -rn "$logs/times"
  if [[ -e $logs/failed ]]; then
    echo "Failed: $(xargs <"$logs/failed")"
    exit 1
  fi
  echo "All steps passed in $SECONDS s."
  exit 0
}
