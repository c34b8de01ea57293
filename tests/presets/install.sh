#!/usr/bin/env bash
# Installs the servers that have presets under target/ci-tools/presets, at the versions that this folder pins.
# Run from the repository root.
set -euo pipefail

# shellcheck source=tests/real/install.sh
source tests/real/install.sh
.ci/apt chromium

tools=$(realpath -m target/ci-tools/presets)
exec 9>"$tools.lock"
flock 9
pins=$(echo "$tools" | cat - tests/presets/package-lock.json tests/presets/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  python3 -m venv "$tools/python"
  cp tests/presets/package.json tests/presets/package-lock.json "$tools"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --no-compile --no-deps -r tests/presets/requirements.txt &
  python=$!
  (cd "$tools" && npm ci --silent --ignore-scripts --no-audit --no-fund)
  wait "$python"
  echo "$pins" >"$tools/pins"
fi
