"""The conformance suite's OAuth scenarios, as a person meets them: call, and sign in when Pawl says to.

Usage: scenario_login.py URL
"""

import json
import os
import sys

from stage import Stage

LOGINS_MAX = 3

given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
settings = {key: given[key] for key in ("client_id", "client_secret") if key in given}
if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
    settings["client_metadata"] = "https://conformance-test.local/client-metadata.json"

with Stage() as stage:
    oauth = "".join(f'oauth.{key} = "{value}"\n' for key, value in settings.items())
    stage.configure(f'[servers.suite]\nurl = "{sys.argv[1]}"\n{oauth}[tools.test-tool]\ntier = "read"\n')
    for _ in range(LOGINS_MAX):
        print(last := stage.login("suite"))
        if last.returncode == 0:
            print(last := stage.run("call", "test-tool", "{}"))
        if "pawl login" not in last.stdout:
            break
    sys.exit(last.returncode)
