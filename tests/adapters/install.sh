#!/usr/bin/env bash
# Installs the agent frameworks under target/ci-tools/adapters, and beside them Pydantic for the oldest Python that the
# package supports, which the frameworks do not. Run from the repository root.
set -euo pipefail

tools=$(realpath -m target/ci-tools/adapters)
tests/packages/install.sh

exec {lock}>"$tools.lock"
flock "$lock"
pins=$(echo "$tools" | cat - tests/adapters/requirements.txt integrations/langgraph/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  python3 -m venv "$tools"
  pip=(install -q --disable-pip-version-check --no-compile)
  "$tools/bin/pip" "${pip[@]}" -r tests/adapters/requirements.txt -r integrations/langgraph/requirements.txt
  target/ci-tools/floors/bin/python -m venv "$tools/oldest"
  "$tools/oldest/bin/pip" "${pip[@]}" -c tests/adapters/requirements.txt pydantic
  echo "$pins" >"$tools/pins"
fi
