"""What the conformance suite's client scenarios ask of a client, done by the official TypeScript one.

Usage: scenario_client.py (direct | pawl) (session | stateless) URL. Through `pawl mcp`, the suite meets Pawl.
"""

import json
import os
import sys

from stage import Client, Stage

CALLS = {
    "tools_call": {"add_numbers": {"a": 2, "b": 3}},
    "elicitation-sep1034-client-defaults": {"test_client_elicitation_defaults": {}},
    "sse-retry": {"test_reconnection": {}},
    "sep-2322-client-request-state": {
        f"test_mrtr_{name}": {} for name in ("echo_state", "unrelated", "no_state", "no_result_type")
    },
    "http-standard-headers": {"test_headers": {}},
    "http-invalid-tool-headers": {"valid_tool": {"region": "north"}},
}

way, generation, url = sys.argv[1:]
scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls", [])
calls = CALLS.get(scenario, {}) | {call["name"]: call["arguments"] for call in given}

with Stage() as stage:
    stage.configure(f'[servers.suite]\nurl = "{url}"\n' + "".join(f'[tools.{name}]\ntier = "read"\n' for name in calls))
    name = "typescript2_stateless" if generation == "stateless" else "typescript2"
    client = Client(stage, name, stage.door("stdio") if way == "pawl" else {"url": url})
    print(client.attempt("tools"))
    for call in calls.items():
        print(client.attempt("call", *call))
    if scenario == "http-standard-headers":
        client.do("read", client.do("resources")[0]["uri"])
        client.do("prompt", client.do("prompts")[0]["name"], {})
    print(stage.stderr())
