#!/usr/bin/env bash
# Installs the five coding agents under target/ci-tools/coding-agents, at the versions that package.json pins.
# Each package holds all that it needs, so there is no lock file. Run from the repository root.
set -euo pipefail

tools=$(realpath -m target/ci-tools/coding-agents)
# shellcheck source=tests/real/install.sh
source tests/real/install.sh

.ci/apt iproute2 tmux
exec {lock}>"$tools.lock"
flock "$lock"
if ! cmp -s tests/coding_agents/package.json "$tools/installed"; then
  rm -rf "$tools"
  mkdir -p "$tools"
  cp tests/coding_agents/package.json "$tools"
  cd "$tools"
  npm install --silent --omit=optional --ignore-scripts --no-audit --no-fund --no-package-lock
  cp package.json installed
fi
