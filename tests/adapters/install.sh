#!/usr/bin/env bash
# Installs the agent frameworks, and with them Pydantic, for the oldest Python that the package supports, under
# target/ci-tools/adapters. Run from the repository root.
set -euo pipefail

tools=$PWD/target/ci-tools/adapters
tests/packages/install.sh

exec {lock}>"$tools.lock"
flock "$lock"
pins=$(echo "$tools" | cat - tests/adapters/requirements.txt integrations/langgraph/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  target/ci-tools/floors/bin/python -m venv "$tools"
  "$tools/bin/pip" install -q --disable-pip-version-check --no-compile \
    -r tests/adapters/requirements.txt -r integrations/langgraph/requirements.txt
  echo "$pins" >"$tools/pins"
fi
