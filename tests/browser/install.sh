#!/usr/bin/env bash
# Installs the browsers, faketime, and the tests' Python packages under target/ci-tools/inbox.
# Run from the repository root.
set -euo pipefail

tools=$(realpath -m target/ci-tools/inbox)
pins=$(echo "$tools" | cat - tests/browser/requirements.txt | sha256sum)

.ci/apt chromium-headless-shell firefox-esr fonts-dejavu-core faketime
if [[ $(cat "$tools/pins" 2>/dev/null) != "$pins" ]]; then
  rm -rf "$tools"
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check -r tests/browser/requirements.txt
  echo "$pins" >"$tools/pins"
fi
