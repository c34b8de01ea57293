# shellcheck shell=bash
# Sourced by the suites. Installs the official MCP clients, servers and conformance suite under $MCP_TOOLS, at the
# versions that this folder pins, and puts their programs on PATH.

NODE_VERSION=22.22.3
MCP_TOOLS=$(realpath -m target/ci-tools/mcp)
export MCP_TOOLS
export PATH=$MCP_TOOLS/node/bin:$MCP_TOOLS/node_modules/.bin:$PATH

install_mcp_tools() {
  local pins
  pins=$(echo "$NODE_VERSION $MCP_TOOLS" | cat - tests/real/package-lock.json tests/real/requirements.txt | sha256sum)
  [[ $(cat "$MCP_TOOLS/pins" 2>/dev/null) == "$pins" ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install Node $NODE_VERSION from conda-forge" >&2
    return 1
  fi
  rm -rf "$MCP_TOOLS"
  mkdir -p "$MCP_TOOLS"
  cp tests/real/package.json tests/real/package-lock.json "$MCP_TOOLS"
  python3 -m venv "$MCP_TOOLS/python"
  "$MCP_TOOLS/python/bin/pip" install --quiet --disable-pip-version-check -r tests/real/requirements.txt &
  local python=$!
  micromamba create --quiet -y -p "$MCP_TOOLS/node" -c conda-forge "nodejs=$NODE_VERSION"
  (cd "$MCP_TOOLS" && npm ci --silent --ignore-scripts --no-audit --no-fund)
  wait "$python"
  echo "$pins" >"$MCP_TOOLS/pins"
}

mkdir -p target/ci-tools
exec {mcp_lock}>"$MCP_TOOLS.lock"
flock "$mcp_lock"
install_mcp_tools
exec {mcp_lock}>&-
