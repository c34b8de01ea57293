#!/usr/bin/env bash
# Installs Pydantic AI with its MCP client under target/ci-tools/policies. Run from the repository root.
set -euo pipefail

tools=$(realpath -m target/ci-tools/policies)
mkdir -p "$(dirname "$tools")"
exec {lock}>"$tools.lock"
flock "$lock"
pins=$(echo "$tools" | cat - tests/policies/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  python3 -m venv "$tools"
  "$tools/bin/pip" install -q --disable-pip-version-check --no-compile -r tests/policies/requirements.txt
  echo "$pins" >"$tools/pins"
fi
