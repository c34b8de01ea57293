#!/usr/bin/env bash
# Installs the providers' own SDKs under target/ci-tools/providers. Run from the repository root.
set -euo pipefail

tools=$(realpath -m target/ci-tools/providers)
mkdir -p "$(dirname "$tools")"
exec {lock}>"$tools.lock"
flock "$lock"
pins=$(echo "$tools" | cat - tests/providers/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  python3 -m venv "$tools"
  "$tools/bin/pip" install -q --disable-pip-version-check --no-compile -r tests/providers/requirements.txt
  echo "$pins" >"$tools/pins"
fi
