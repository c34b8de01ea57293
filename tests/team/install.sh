#!/usr/bin/env bash
# Installs an OpenID Connect provider, Slack's SDK, hadolint and Compose under target/ci-tools/team, and nginx.
# Run from the repository root.
set -euo pipefail

COMPOSE_VERSION=5.5.1

# shellcheck source=tests/real/install.sh
source tests/real/install.sh
.ci/apt nginx

tools=$(realpath -m target/ci-tools/team)
exec 9>"$tools.lock"
flock 9
pins=$(echo "$tools $COMPOSE_VERSION" | cat - tests/team/package-lock.json tests/team/requirements.txt | sha256sum)
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  python3 -m venv "$tools/venv"
  cp tests/team/package.json tests/team/package-lock.json "$tools"
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r tests/team/requirements.txt
  (cd "$tools" && npm ci --silent --ignore-scripts --no-audit --no-fund)
  micromamba create --quiet -y -p "$tools/compose" -c conda-forge "docker-compose=$COMPOSE_VERSION"
  echo "$pins" >"$tools/pins"
fi
