"""An MCP server on stdio. It offers the schemas in tools.json, and appends each request for a call to calls.log."""

import json
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    answer = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        server = {"name": "tools", "version": "1"}
        answer = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server}}
    elif request["method"] == "tools/list":
        schemas = json.loads(Path("tools.json").read_text()).items()
        answer = {
            "result": {
                "tools": [{"name": name, "description": "A tool.", "inputSchema": each} for name, each in schemas]
            }
        }
    elif request["method"] == "tools/call":
        with open("calls.log", "a") as log:
            log.write(line)
        answer = {"result": {"content": [{"type": "text", "text": json.dumps(request["params"]["arguments"])}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
