#!/usr/bin/env bash
# Installs the oldest Python and Node that the packages support, and actionlint, under target/ci-tools/floors, and the
# tools of packages/build. Run from the repository root.
set -euo pipefail

PINS=(python=3.10 nodejs=20 actionlint=1.7.12 shellcheck=0.11.0)
tools=$(realpath -m target/ci-tools/floors)

mkdir -p target/ci-tools
exec {lock}>"$tools.lock"
flock "$lock"
if [[ $(cat "$tools/pins" 2>/dev/null) != "${PINS[*]}" ]]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed to install ${PINS[*]} from conda-forge." >&2; exit 1; }
  rm -rf "$tools"
  micromamba create -q -y -p "$tools" -c conda-forge "${PINS[@]}"
  echo "${PINS[*]}" >"$tools/pins"
fi
packages/build --install-tools
