#!/usr/bin/env bash
# Installs Temporal, LangGraph and DBOS under target/ci-tools/engines, at the versions that the examples pin.
# Run from the repository root.
set -euo pipefail

TEMPORAL_VERSION=1.7.0
MYPY_VERSION=2.5.0
tools=$(realpath -m target/ci-tools/engines)

pins=$(echo "$TEMPORAL_VERSION $MYPY_VERSION $tools" | cat - integrations/{temporal,langgraph,dbos}/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed to install Temporal from conda-forge." >&2; exit 1; }
  rm -rf "$tools"
  micromamba create -q -y -p "$tools/temporal" -c conda-forge "temporalio-cli=$TEMPORAL_VERSION"
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q --disable-pip-version-check --no-compile "mypy==$MYPY_VERSION" \
    -r integrations/temporal/requirements.txt -r integrations/langgraph/requirements.txt -r integrations/dbos/requirements.txt
  echo "$pins" >"$tools/pins"
fi
