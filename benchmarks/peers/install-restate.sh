#!/usr/bin/env bash
# Installs Node, Restate's server and its SDK in the folder that is given.
set -euo pipefail

node=nodejs=22
packages=(@restatedev/restate-server@1.8.1 @restatedev/restate-sdk@1.17.2)

pins="$node ${packages[*]} $1"
if [[ $(cat "$1/pins" 2>/dev/null) != "$pins" ]]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed to install Node from conda-forge." >&2; exit 1; }
  rm -rf "$1"
  micromamba create -q -y -p "$1/node" -c conda-forge "$node"
  # One dependency's install script reports the installation to its makers.
  PATH=$1/node/bin:$PATH npm install --prefix "$1" --silent --ignore-scripts --no-audit --no-fund "${packages[@]}"
  echo "$pins" >"$1/pins"
fi
