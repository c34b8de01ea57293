#!/usr/bin/env bash
# Installs Debian's PostgreSQL, PgBouncer and nginx, unless they are there.
set -euo pipefail

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v openssl >/dev/null ||
  [[ ! -x /usr/sbin/pgbouncer || ! -x /usr/sbin/nginx ]]; then
  "$(dirname "$0")/../../.ci/apt" postgresql openssl pgbouncer nginx-light
fi
